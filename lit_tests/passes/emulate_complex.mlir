// RUN: stablehlo-ext-opt %s --sx-emulate-complex | FileCheck %s

// CHECK: func.func private @add(%[[A:.*]]: tensor<f32>, %[[B:.*]]: tensor<f32>) -> (tensor<f32>, tensor<f32>)
// CHECK-NEXT: stablehlo.add %[[A]], %[[A]]
// CHECK-NEXT: stablehlo.add %[[B]], %[[B]]
func.func private @add(%z: tensor<complex<f32>>) -> tensor<complex<f32>> {
  %0 = stablehlo.add %z, %z : tensor<complex<f32>>
  return %0 : tensor<complex<f32>>
}
