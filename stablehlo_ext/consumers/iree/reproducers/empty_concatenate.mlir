// args: [dense<1.0> : tensor<2x3xf32>, dense<> : tensor<2x0xf32>]
// results: [dense<1.0> : tensor<2x3xf32>]
func.func @main(%a: tensor<?x3xf32>, %none: tensor<?x0xf32>) -> tensor<?x3xf32> {
  %r = stablehlo.concatenate %a, %none, dim = 1
    : (tensor<?x3xf32>, tensor<?x0xf32>) -> tensor<?x3xf32>
  return %r : tensor<?x3xf32>
}
