// args: [dense<0.0> : tensor<3xf32>]
// results: [dense<[0x7FC00000, 1.0, 0x7FC00000]> : tensor<3xf32>]
func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
  %c = stablehlo.constant dense<[0x7FC00000, 0.0, 0x7FC00000]> : tensor<3xf32>
  %r = stablehlo.exponential %c : tensor<3xf32>
  return %r : tensor<3xf32>
}
