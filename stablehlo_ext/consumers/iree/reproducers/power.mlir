// args: [dense<[-2.0, 0.0]> : tensor<2xf32>, dense<[3.0, 0.0]> : tensor<2xf32>]
// results: [dense<[-8.0, 1.0]> : tensor<2xf32>]
func.func @main(%a: tensor<2xf32>, %b: tensor<2xf32>) -> tensor<2xf32> {
  %r = stablehlo.power %a, %b : tensor<2xf32>
  return %r : tensor<2xf32>
}
