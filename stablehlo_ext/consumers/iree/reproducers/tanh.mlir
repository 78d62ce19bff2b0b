// args: [dense<[0.5, -900.0]> : tensor<2xf64>]
// results: [dense<[0.4621171573, -1.0]> : tensor<2xf64>]
func.func @main(%a: tensor<2xf64>) -> tensor<2xf64> {
  %r = stablehlo.tanh %a : tensor<2xf64>
  return %r : tensor<2xf64>
}
