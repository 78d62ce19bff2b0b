// args: [dense<> : tensor<2x0xf32>, dense<> : tensor<0x2xf32>]
// results: [dense<0.0> : tensor<2x2xf32>]
func.func @main(%x: tensor<2x0xf32>, %y: tensor<0x2xf32>) -> tensor<2x2xf32> {
  %r = stablehlo.dot_general %x, %y, contracting_dims = [1] x [0]
      : (tensor<2x0xf32>, tensor<0x2xf32>) -> tensor<2x2xf32>
  return %r : tensor<2x2xf32>
}
