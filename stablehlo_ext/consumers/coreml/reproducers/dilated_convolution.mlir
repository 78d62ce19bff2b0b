// args: [dense<[[[1.0, 2.0, 3.0]]]> : tensor<1x1x3xf32>, dense<[[[1.0, 10.0]]]> : tensor<1x1x2xf32>]
// results: [dense<[[[12.0, 23.0]]]> : tensor<1x1x2xf32>]
func.func @main(%x: tensor<1x1x3xf32>, %k: tensor<1x1x2xf32>) -> tensor<1x1x2xf32> {
  %r = stablehlo.convolution(%x, %k) dim_numbers = [b, f, 0]x[o, i, 0]->[b, f, 0], window = {reverse = [true]}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x1x3xf32>, tensor<1x1x2xf32>) -> tensor<1x1x2xf32>
  return %r : tensor<1x1x2xf32>
}
