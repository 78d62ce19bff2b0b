// args: [dense<0x7FC00000> : tensor<f32>]
// results: [dense<0x7FC00000> : tensor<f32>]
func.func @main(%a: tensor<f32>) -> tensor<f32> {
  %r = stablehlo.reduce_precision %a, format = e5m0 : tensor<f32>
  return %r : tensor<f32>
}
