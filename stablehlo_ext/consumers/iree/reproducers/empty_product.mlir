// args: [dense<> : tensor<2x0xf32>, dense<> : tensor<0x2xf32>]
// results: [dense<0.0> : tensor<2x2xf32>]
func.func @main(%a: tensor<2x0xf32>, %b: tensor<0x2xf32>) -> tensor<2x2xf32> {
  %r = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : (tensor<2x0xf32>, tensor<0x2xf32>) -> tensor<2x2xf32>
  return %r : tensor<2x2xf32>
}
