// RUN: stablehlo-ext-opt %s --sx-decompose-contractions | FileCheck %s

// CHECK-NOT: convolution
// CHECK: stablehlo.gather
// CHECK: stablehlo.dot_general
// CHECK-NOT: convolution
func.func @main(%x: tensor<1x2x5xf32>, %w: tensor<3x2x2xf32>) -> tensor<1x3x4xf32> {
  %r = stablehlo.convolution(%x, %w) dim_numbers = [b, f, 0]x[o, i, 0]->[b, f, 0], window = {}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64}
    : (tensor<1x2x5xf32>, tensor<3x2x2xf32>) -> tensor<1x3x4xf32>
  return %r : tensor<1x3x4xf32>
}
