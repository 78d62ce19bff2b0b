// args: [dense<2.0> : tensor<2x2x2x2x2xf32>, dense<3.0> : tensor<2x1x2x1x2xf32>]
// results: [dense<8.0> : tensor<2x2x2x2x2xf32>]
func.func @main(%x: tensor<2x2x2x2x2xf32>, %y: tensor<2x1x2x1x2xf32>) -> tensor<2x2x2x2x2xf32> {
  %wide = stablehlo.broadcast_in_dim %y, dims = [0, 1, 2, 3, 4]
      : (tensor<2x1x2x1x2xf32>) -> tensor<2x2x2x2x2xf32>
  %r = stablehlo.power %x, %wide : tensor<2x2x2x2x2xf32>
  return %r : tensor<2x2x2x2x2xf32>
}
