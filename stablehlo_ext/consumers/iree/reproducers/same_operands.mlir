// args: [dense<[1, 2]> : tensor<2xi32>]
// results: [dense<false> : tensor<2xi1>]
func.func @main(%x: tensor<?xi32>) -> tensor<?xi1> {
  %r = stablehlo.compare NE, %x, %x, SIGNED : (tensor<?xi32>, tensor<?xi32>) -> tensor<?xi1>
  return %r : tensor<?xi1>
}
