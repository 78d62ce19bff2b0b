// args: [dense<[1.0e6, -1.0e-6]> : tensor<2xf32>]
// results: [dense<[-0.3499935, -1.0e-6]> : tensor<2xf32>]
func.func @main(%a: tensor<2xf32>) -> tensor<2xf32> {
  %r = stablehlo.sine %a : tensor<2xf32>
  return %r : tensor<2xf32>
}
