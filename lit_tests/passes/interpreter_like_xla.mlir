// RUN: stablehlo-ext-opt %s --sx-interpreter-like-xla | FileCheck %s

// CHECK: stablehlo.reduce_precision
// CHECK: stablehlo.compare {{ *}}NE, %arg0, %arg0
// CHECK: stablehlo.select
func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %r = stablehlo.reduce_precision %x, format = e5m0 : tensor<f32>
  return %r : tensor<f32>
}
