// args: [dense<[0x7F800000, 1.0]> : tensor<2xf32>]
// results: [dense<[0x7FC00000, 0.0]> : tensor<2xf32>]
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %zero = stablehlo.constant dense<0.0> : tensor<2xf32>
  %r = stablehlo.multiply %x, %zero : tensor<2xf32>
  return %r : tensor<2xf32>
}
