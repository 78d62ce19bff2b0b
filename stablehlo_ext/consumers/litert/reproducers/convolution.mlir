// args: [dense<1.0> : tensor<1x2x2x1xf32>, dense<1.0> : tensor<2x2x1x1xf32>]
// results: [dense<1.0> : tensor<1x2x2x1xf32>]
func.func @main(%x: tensor<1x2x2x1xf32>, %y: tensor<2x2x1x1xf32>) -> tensor<1x2x2x1xf32> {
  %r = stablehlo.convolution(%x, %y)
      dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {lhs_dilate = [2, 2]}
      {batch_group_count = 1 : i64, feature_group_count = 1 : i64}
      : (tensor<1x2x2x1xf32>, tensor<2x2x1x1xf32>) -> tensor<1x2x2x1xf32>
  return %r : tensor<1x2x2x1xf32>
}
