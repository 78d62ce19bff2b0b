// args: [dense<[1.0, 0x7FC00000, 2.0]> : tensor<3xf32>]
// results: [dense<0x7FC00000> : tensor<f32>]
func.func @main(%x: tensor<3xf32>) -> tensor<f32> {
  %lowest = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %r = stablehlo.reduce(%x init: %lowest) applies stablehlo.maximum across dimensions = [0]
      : (tensor<3xf32>, tensor<f32>) -> tensor<f32>
  return %r : tensor<f32>
}
