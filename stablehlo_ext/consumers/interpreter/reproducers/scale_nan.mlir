// args: [dense<0xFF> : tensor<f8E8M0FNU>]
// results: [dense<0x7FC00000> : tensor<f32>]
func.func @main(%a: tensor<f8E8M0FNU>) -> tensor<f32> {
  %r = stablehlo.convert %a : (tensor<f8E8M0FNU>) -> tensor<f32>
  return %r : tensor<f32>
}
