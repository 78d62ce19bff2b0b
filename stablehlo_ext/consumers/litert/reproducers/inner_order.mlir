// args: [dense<[[0.0, 1.0], [0.0, 0.0]]> : tensor<2x2xf32>, dense<[[[0.0, 3.0], [5.0, 0.0]]]> : tensor<1x2x2xf32>]
// results: [dense<5.0> : tensor<1xf32>]
func.func @main(%x: tensor<2x2xf32>, %y: tensor<1x2x2xf32>) -> tensor<1xf32> {
  %r = stablehlo.dot_general %x, %y, contracting_dims = [1, 0] x [1, 2]
      : (tensor<2x2xf32>, tensor<1x2x2xf32>) -> tensor<1xf32>
  return %r : tensor<1xf32>
}
