// RUN: stablehlo-ext-opt %s --sx-unwrap-chlo | FileCheck %s

// CHECK: chlo.erf %arg0
// CHECK-NOT: custom_call
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %r = stablehlo.custom_call @mhlo.erf(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}
