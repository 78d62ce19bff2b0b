// args: [dense<[0.0, 1.0]> : tensor<2xf32>]
// results: [dense<[0xFF800000, -1.0]> : tensor<2xf32>]
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %one = stablehlo.constant dense<1.0> : tensor<2xf32>
  %0 = stablehlo.negate %x : tensor<2xf32>
  %r = stablehlo.divide %one, %0 : tensor<2xf32>
  return %r : tensor<2xf32>
}
