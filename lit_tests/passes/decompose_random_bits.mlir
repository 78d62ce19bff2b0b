// RUN: stablehlo-ext-opt %s --sx-decompose-random-bits | FileCheck %s

// CHECK-NOT: rng_bit_generator
// CHECK: stablehlo.xor
// CHECK-NOT: rng_bit_generator
func.func @main(%state: tensor<2xui64>) -> (tensor<2xui64>, tensor<2xui32>) {
  %r, %s = stablehlo.rng_bit_generator %state, algorithm = THREE_FRY : (tensor<2xui64>) -> (tensor<2xui64>, tensor<2xui32>)
  return %r, %s : tensor<2xui64>, tensor<2xui32>
}
