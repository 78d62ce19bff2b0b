// args: [dense<[0x7FC00000, 88.5]> : tensor<2xf32>]
// results: [dense<[0x7FC00000, 2.7230878e38]> : tensor<2xf32>]
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %r = stablehlo.exponential %x : tensor<2xf32>
  return %r : tensor<2xf32>
}
