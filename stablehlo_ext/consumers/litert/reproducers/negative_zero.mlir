// args: [dense<[0.0, 2.0]> : tensor<2xf32>, dense<1.0> : tensor<2xf32>]
// results: [dense<[0xFF800000, -0.5]> : tensor<2xf32>]
func.func @main(%x: tensor<2xf32>, %y: tensor<2xf32>) -> tensor<2xf32> {
  %negated = stablehlo.negate %x : tensor<2xf32>
  %r = stablehlo.divide %y, %negated : tensor<2xf32>
  return %r : tensor<2xf32>
}
