// args: [dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>]
// results: [dense<[[[1.0], [3.0]], [[2.0], [4.0]]]> : tensor<2x2x1xf32>]
func.func @main(%x: tensor<2x2xf32>) -> tensor<2x2x1xf32> {
  %r = stablehlo.broadcast_in_dim %x, dims = [1, 0] : (tensor<2x2xf32>) -> tensor<2x2x1xf32>
  return %r : tensor<2x2x1xf32>
}
