// args: [dense<[1.0e-20, 0.0]> : tensor<2xf64>]
// results: [dense<[1.0e-20, 0.0]> : tensor<2xf64>]
func.func @main(%a: tensor<2xf64>) -> tensor<2xf64> {
  %r = stablehlo.log_plus_one %a : tensor<2xf64>
  return %r : tensor<2xf64>
}
