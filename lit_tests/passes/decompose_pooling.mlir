// RUN: stablehlo-ext-opt %s --sx-decompose-pooling | FileCheck %s

// CHECK-NOT: reduce_window
// CHECK: stablehlo.gather
// CHECK: stablehlo.maximum {{.*}} : tensor<3xf32>
// CHECK-NOT: reduce_window
func.func @main(%x: tensor<4xf32>, %low: tensor<f32>) -> tensor<3xf32> {
  %r = "stablehlo.reduce_window"(%x, %low) <{window_dimensions = array<i64: 2>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %m = stablehlo.maximum %a, %b : tensor<f32>
    stablehlo.return %m : tensor<f32>
  }) : (tensor<4xf32>, tensor<f32>) -> tensor<3xf32>
  return %r : tensor<3xf32>
}
