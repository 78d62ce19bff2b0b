// args: [dense<1.0> : tensor<2x2x4x5xf32>, dense<1.0> : tensor<4x2x2x2xf32>]
// results: [dense<[[[[8.0, 8.0], [8.0, 8.0], [4.0, 4.0]], [[8.0, 8.0], [8.0, 8.0], [4.0, 4.0]], [[8.0, 8.0], [8.0, 8.0], [4.0, 4.0]], [[8.0, 8.0], [8.0, 8.0], [4.0, 4.0]]], [[[8.0, 8.0], [8.0, 8.0], [4.0, 4.0]], [[8.0, 8.0], [8.0, 8.0], [4.0, 4.0]], [[8.0, 8.0], [8.0, 8.0], [4.0, 4.0]], [[8.0, 8.0], [8.0, 8.0], [4.0, 4.0]]]]> : tensor<2x4x3x2xf32>]
func.func @main(%a: tensor<2x2x4x5xf32>, %b: tensor<4x2x2x2xf32>) -> tensor<2x4x3x2xf32> {
  %r = stablehlo.convolution(%a, %b)
    dim_numbers = [b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1], window = {stride = [1, 2], pad = [[-1, 1], [0, 0]]}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64}
    : (tensor<2x2x4x5xf32>, tensor<4x2x2x2xf32>) -> tensor<2x4x3x2xf32>
  return %r : tensor<2x4x3x2xf32>
}
