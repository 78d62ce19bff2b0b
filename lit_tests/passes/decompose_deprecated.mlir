// RUN: stablehlo-ext-opt %s --sx-decompose-deprecated --keep=stablehlo.broadcast | FileCheck %s

// CHECK: stablehlo.dot_general %arg0, %arg0, contracting_dims = [1] x [0]
// CHECK: stablehlo.broadcast %arg1
func.func @main(%x: tensor<2x2xf32>, %y: tensor<f32>) -> (tensor<2x2xf32>, tensor<4xf32>) {
  %r = stablehlo.dot %x, %x : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  %s = stablehlo.broadcast %y, sizes = [4] : (tensor<f32>) -> tensor<4xf32>
  return %r, %s : tensor<2x2xf32>, tensor<4xf32>
}
