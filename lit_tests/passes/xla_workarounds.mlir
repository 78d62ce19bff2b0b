// RUN: stablehlo-ext-opt %s --sx-xla-workarounds | FileCheck %s

// CHECK: rng_bit_generator {{.*}} -> (tensor<2xui64>, tensor<2xui32>)
// CHECK: stablehlo.bitcast_convert {{.*}} -> tensor<2xi32>
func.func @main(%state: tensor<2xui64>) -> (tensor<2xui64>, tensor<2xi32>) {
  %r, %s = stablehlo.rng_bit_generator %state, algorithm = THREE_FRY : (tensor<2xui64>) -> (tensor<2xui64>, tensor<2xi32>)
  return %r, %s : tensor<2xui64>, tensor<2xi32>
}
