// RUN: stablehlo-ext-opt %s --sx-litert-math | FileCheck %s

// CHECK: stablehlo.abs
// CHECK: stablehlo.remainder
// CHECK: stablehlo.select
func.func @main(%x: tensor<f32>, %y: tensor<f32>) -> tensor<f32> {
  %r = stablehlo.remainder %x, %y : tensor<f32>
  return %r : tensor<f32>
}
