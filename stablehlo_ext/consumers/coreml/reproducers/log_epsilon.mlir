// args: [dense<[0.0, 1.0]> : tensor<2xf32>]
// results: [dense<[0xFF800000, 0.0]> : tensor<2xf32>]
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %r = stablehlo.log %x : tensor<2xf32>
  return %r : tensor<2xf32>
}
