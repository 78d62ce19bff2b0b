// args: [dense<[1, 200]> : tensor<2xui8>]
// results: [dense<[200, 1]> : tensor<2xui8>]
func.func @main(%a: tensor<2xui8>) -> tensor<2xui8> {
  %r = stablehlo.reverse %a, dims = [0] : tensor<2xui8>
  return %r : tensor<2xui8>
}
