// args: [dense<[-2.0, 2.0]> : tensor<2xf32>]
// results: [dense<[0xFF, 2.0]> : tensor<2xf8E8M0FNU>]
func.func @main(%x: tensor<2xf32>) -> tensor<2xf8E8M0FNU> {
  %r = stablehlo.convert %x : (tensor<2xf32>) -> tensor<2xf8E8M0FNU>
  return %r : tensor<2xf8E8M0FNU>
}
