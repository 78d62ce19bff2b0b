// RUN: stablehlo-ext-opt %s --sx-emulate-signature | FileCheck %s

// CHECK: func.func @main(%[[X:.*]]: tensor<3xi32>, %{{.*}}: tensor<3x2xf32>) -> (tensor<3xi32>, tensor<3x2xf32>)
// CHECK: stablehlo.convert %[[X]] : (tensor<3xi32>) -> tensor<3xui32>
// CHECK: stablehlo.complex
func.func @main(%x: tensor<3xui32>, %z: tensor<3xcomplex<f32>>) -> (tensor<3xui32>, tensor<3xcomplex<f32>>) {
  return %x, %z : tensor<3xui32>, tensor<3xcomplex<f32>>
}
