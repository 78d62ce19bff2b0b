// args: [dense<[0.0, 0.0]> : tensor<2xf32>, dense<[-1.0, 0.0]> : tensor<2xf32>]
// results: [dense<[3.14159274, 0.0]> : tensor<2xf32>]
func.func @main(%y: tensor<2xf32>, %x: tensor<2xf32>) -> tensor<2xf32> {
  %r = stablehlo.atan2 %y, %x : tensor<2xf32>
  return %r : tensor<2xf32>
}
