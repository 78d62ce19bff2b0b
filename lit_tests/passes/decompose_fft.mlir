// RUN: stablehlo-ext-opt %s --sx-decompose-fft | FileCheck %s

// CHECK-NOT: stablehlo.fft
// CHECK: stablehlo.dot_general
// CHECK-NOT: stablehlo.fft
// CHECK: stablehlo.cholesky
func.func @main(%x: tensor<4xf32>, %a: tensor<2x2xf32>) -> (tensor<3xcomplex<f32>>, tensor<2x2xf32>) {
  %r = stablehlo.fft %x, type = RFFT, length = [4] : (tensor<4xf32>) -> tensor<3xcomplex<f32>>
  %s = stablehlo.cholesky %a : tensor<2x2xf32>
  return %r, %s : tensor<3xcomplex<f32>>, tensor<2x2xf32>
}
