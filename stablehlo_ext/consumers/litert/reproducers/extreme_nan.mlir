// args: [dense<[0x7FC00000, 1.0]> : tensor<2xf32>, dense<[1.0, 0x7FC00000]> : tensor<2xf32>]
// results: [dense<0x7FC00000> : tensor<2xf32>]
func.func @main(%x: tensor<2xf32>, %y: tensor<2xf32>) -> tensor<2xf32> {
  %r = stablehlo.maximum %x, %y : tensor<2xf32>
  return %r : tensor<2xf32>
}
