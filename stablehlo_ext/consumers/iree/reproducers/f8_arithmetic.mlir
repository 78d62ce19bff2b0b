// args: [dense<[1.0, 2.0]> : tensor<2xf8E5M2FNUZ>]
// results: [dense<true> : tensor<2xi1>]
func.func @main(%x: tensor<2xf8E5M2FNUZ>) -> tensor<2xi1> {
  %r = stablehlo.is_finite %x : (tensor<2xf8E5M2FNUZ>) -> tensor<2xi1>
  return %r : tensor<2xi1>
}
