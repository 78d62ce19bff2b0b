// args: [dense<[-3.0, 300.0]> : tensor<2xf32>]
// results: [dense<[0, 255]> : tensor<2xui8>]
func.func @main(%a: tensor<2xf32>) -> tensor<2xui8> {
  %r = stablehlo.convert %a : (tensor<2xf32>) -> tensor<2xui8>
  return %r : tensor<2xui8>
}
