// args: [dense<> : tensor<2x0xf32>]
// results: [dense<0.0> : tensor<2x2xf32>]
func.func @main(%a: tensor<2x0xf32>) -> tensor<2x2xf32> {
  %r = stablehlo.dot_general %a, %a, contracting_dims = [1] x [1] : (tensor<2x0xf32>, tensor<2x0xf32>) -> tensor<2x2xf32>
  return %r : tensor<2x2xf32>
}
