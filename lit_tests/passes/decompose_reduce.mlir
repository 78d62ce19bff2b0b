// RUN: stablehlo-ext-opt %s --sx-decompose-reduce | FileCheck %s

// CHECK: stablehlo.maximum {{.*}} tensor<1x2xf32>
// CHECK: stablehlo.maximum {{.*}} tensor<1x1xf32>
// CHECK: stablehlo.maximum %arg1
// CHECK-NOT: stablehlo.reduce
func.func @main(%x: tensor<4xf32>, %start: tensor<f32>) -> tensor<f32> {
  %r = stablehlo.reduce(%x init: %start) applies stablehlo.maximum across dimensions = [0]
    : (tensor<4xf32>, tensor<f32>) -> tensor<f32>
  return %r : tensor<f32>
}
