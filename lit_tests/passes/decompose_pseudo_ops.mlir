// RUN: stablehlo-ext-opt %s --sx-decompose-pseudo-ops | FileCheck %s

// CHECK-NOT: custom_call
// CHECK: stablehlo.xor
// CHECK-NOT: custom_call
func.func @main(%state: tensor<2xui64>, %shape: tensor<1xi32>) -> (tensor<2xui64>, tensor<?xui32>) {
  %r, %s = stablehlo.custom_call @stablehlo.dynamic_rng_bit_generator(%state, %shape)
    {rng_algorithm = #stablehlo<rng_algorithm THREE_FRY>} : (tensor<2xui64>, tensor<1xi32>) -> (tensor<2xui64>, tensor<?xui32>)
  return %r, %s : tensor<2xui64>, tensor<?xui32>
}
