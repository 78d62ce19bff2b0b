// args: [dense<[1, 2]> : tensor<2xi8>, dense<[3]> : tensor<1xi32>]
// results: [dense<[1, 2, 3]> : tensor<3xi32>]
func.func @main(%a: tensor<?xi8>, %b: tensor<?xi32>) -> tensor<?xi32> {
  %wide = stablehlo.convert %a : (tensor<?xi8>) -> tensor<?xi32>
  %r = stablehlo.concatenate %wide, %b, dim = 0 : (tensor<?xi32>, tensor<?xi32>) -> tensor<?xi32>
  return %r : tensor<?xi32>
}
