// RUN: stablehlo-ext-opt %s --sx-refine-shapes | FileCheck %s

// CHECK: @main(%arg0: tensor<4xf32>) -> tensor<4xf32>
// CHECK-NEXT: stablehlo.abs %arg0 : tensor<4xf32>
func.func @main(%x: tensor<4xf32>) -> tensor<?xf32> {
  %r = stablehlo.abs %x : (tensor<4xf32>) -> tensor<?xf32>
  return %r : tensor<?xf32>
}
