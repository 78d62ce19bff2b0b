// args: [dense<[3, 2]> : tensor<2xi32>, dense<[65, 64]> : tensor<2xi32>]
// results: [dense<[1820079875, 0]> : tensor<2xi32>]
func.func @main(%a: tensor<2xi32>, %b: tensor<2xi32>) -> tensor<2xi32> {
  %r = stablehlo.power %a, %b : tensor<2xi32>
  return %r : tensor<2xi32>
}
