// RUN: stablehlo-ext-opt %s --sx-decompose-batch-norm | FileCheck %s

// CHECK-NOT: batch_norm
// CHECK: stablehlo.sqrt
// CHECK: stablehlo.divide
// CHECK-NOT: batch_norm
func.func @main(%x: tensor<2x2xf32>, %v: tensor<2xf32>) -> tensor<2x2xf32> {
  %r = "stablehlo.batch_norm_inference"(%x, %v, %v, %v, %v) <{epsilon = 0.001 : f32, feature_index = 1 : i64}>
    : (tensor<2x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> tensor<2x2xf32>
  return %r : tensor<2x2xf32>
}
