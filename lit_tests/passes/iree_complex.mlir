// RUN: stablehlo-ext-opt %s --sx-iree-complex | FileCheck %s

// CHECK: %[[REAL:.*]] = stablehlo.pad {{.*}} -> tensor<3xf32>
// CHECK: %[[IMAG:.*]] = stablehlo.pad {{.*}} -> tensor<3xf32>
// CHECK: stablehlo.complex %[[REAL]], %[[IMAG]]
func.func @main(%x: tensor<2xcomplex<f32>>, %fill: tensor<complex<f32>>) -> tensor<3xcomplex<f32>> {
  %r = stablehlo.pad %x, %fill, low = [1], high = [0], interior = [0]
    : (tensor<2xcomplex<f32>>, tensor<complex<f32>>) -> tensor<3xcomplex<f32>>
  return %r : tensor<3xcomplex<f32>>
}
