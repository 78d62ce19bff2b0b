// args: [dense<[0.0, 0x7F800000]> : tensor<2xf32>, dense<[0.0, 0x7F800000]> : tensor<2xf32>]
// results: [dense<[0.0, 0.7853982]> : tensor<2xf32>]
func.func @main(%a: tensor<2xf32>, %b: tensor<2xf32>) -> tensor<2xf32> {
  %r = stablehlo.atan2 %a, %b : tensor<2xf32>
  return %r : tensor<2xf32>
}
