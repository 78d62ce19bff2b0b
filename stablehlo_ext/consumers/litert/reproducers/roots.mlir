// args: [dense<[0.0, 1.0e38]> : tensor<2xf32>]
// results: [dense<[0x7F800000, 1.0e-19]> : tensor<2xf32>]
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %r = stablehlo.rsqrt %x : tensor<2xf32>
  return %r : tensor<2xf32>
}
