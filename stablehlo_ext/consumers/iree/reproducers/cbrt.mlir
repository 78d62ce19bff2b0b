// args: [dense<[8.0, 0x7F800000]> : tensor<2xf32>]
// results: [dense<[2.0, 0x7F800000]> : tensor<2xf32>]
func.func @main(%a: tensor<2xf32>) -> tensor<2xf32> {
  %r = stablehlo.cbrt %a : tensor<2xf32>
  return %r : tensor<2xf32>
}
