// args: [dense<0.25> : tensor<f6E2M3FN>]
// results: [dense<1.0> : tensor<f6E2M3FN>]
func.func @main(%a: tensor<f6E2M3FN>) -> tensor<f6E2M3FN> {
  %r = stablehlo.ceil %a : tensor<f6E2M3FN>
  return %r : tensor<f6E2M3FN>
}
