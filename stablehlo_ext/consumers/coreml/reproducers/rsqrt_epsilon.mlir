// args: [dense<[1.0e-20, 4.0]> : tensor<2xf32>]
// results: [dense<[1.0e10, 0.5]> : tensor<2xf32>]
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %r = stablehlo.rsqrt %x : tensor<2xf32>
  return %r : tensor<2xf32>
}
