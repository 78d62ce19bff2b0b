// args: [dense<[[[1, 2], [3, 4]], [[5, 6], [7, 8]]]> : tensor<2x2x2xi32>]
// results: [dense<[[[6, 5], [8, 7]], [[2, 1], [4, 3]]]> : tensor<2x2x2xi32>]
func.func @main(%x: tensor<2x2x2xi32>) -> tensor<2x2x2xi32> {
  %r = stablehlo.reverse %x, dims = [0, 2] : tensor<2x2x2xi32>
  return %r : tensor<2x2x2xi32>
}
