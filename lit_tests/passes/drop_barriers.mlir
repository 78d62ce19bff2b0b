// RUN: stablehlo-ext-opt %s --sx-drop-barriers | FileCheck %s

// CHECK-LABEL: @main
// CHECK-NEXT: return %arg0, %arg1
func.func @main(%x: tensor<4xf32>, %i: tensor<i32>) -> (tensor<4xf32>, tensor<i32>) {
  %r, %s = stablehlo.optimization_barrier %x, %i : tensor<4xf32>, tensor<i32>
  return %r, %s : tensor<4xf32>, tensor<i32>
}
