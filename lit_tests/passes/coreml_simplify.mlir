// RUN: stablehlo-ext-opt %s --sx-coreml-simplify | FileCheck %s

// CHECK: %[[X:.*]] = stablehlo.reshape %arg0 : (tensor<4xf32>) -> tensor<2x2xf32>
// CHECK-NEXT: stablehlo.add %[[X]], %[[X]]
func.func @main(%x: tensor<4xf32>) -> tensor<2x2xf32> {
  %0 = stablehlo.reshape %x : (tensor<4xf32>) -> tensor<1x4xf32>
  %1 = stablehlo.reshape %0 : (tensor<1x4xf32>) -> tensor<2x2xf32>
  %2 = stablehlo.reshape %x : (tensor<4xf32>) -> tensor<2x2xf32>
  %r = stablehlo.add %1, %2 : tensor<2x2xf32>
  return %r : tensor<2x2xf32>
}
