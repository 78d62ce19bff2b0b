// args: [dense<[1.0, -2.0]> : tensor<2xf8E5M2FNUZ>]
// results: [dense<[1.0, -2.0]> : tensor<2xf64>]
func.func @main(%x: tensor<2xf8E5M2FNUZ>) -> tensor<2xf64> {
  %r = stablehlo.convert %x : (tensor<2xf8E5M2FNUZ>) -> tensor<2xf64>
  return %r : tensor<2xf64>
}
