// args: [dense<[[1.0, 2.0, 3.0, 4.0, 5.0, 6.0], [1.0, 2.0, 3.0, 4.0, 5.0, 7.0]]> : tensor<2x6xf32>]
// results: [dense<[[6.0, 4.0, 2.0], [7.0, 4.0, 2.0]]> : tensor<2x3xf32>]
func.func @main(%x: tensor<2x6xf32>) -> tensor<2x3xf32> {
  %odd = stablehlo.slice %x [0:2, 1:6:2] : (tensor<2x6xf32>) -> tensor<2x3xf32>
  %r = stablehlo.reverse %odd, dims = [1] : tensor<2x3xf32>
  return %r : tensor<2x3xf32>
}
