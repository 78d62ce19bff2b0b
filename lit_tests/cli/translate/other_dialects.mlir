// RUN: stablehlo-translate --serialize --verify-diagnostics %s | count 0
// RUN: stablehlo-translate --serialize --allow-other-dialects %s | stablehlo-translate --deserialize | FileCheck %s
// RUN: stablehlo-opt --chlo-pre-serialization-pipeline %s | stablehlo-translate --serialize | stablehlo-opt | FileCheck %s --check-prefix=LOWERED

// CHECK: chlo.broadcast_add
// LOWERED: stablehlo.add
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  // expected-error @below {{chlo.broadcast_add has no portable form}}
  %y = chlo.broadcast_add %x, %x : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return %y : tensor<2xf32>
}
