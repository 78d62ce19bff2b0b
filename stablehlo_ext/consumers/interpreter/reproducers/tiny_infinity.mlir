// args: [dense<0x7F800000> : tensor<f32>]
// results: [dense<6.0> : tensor<f4E2M1FN>]
func.func @main(%a: tensor<f32>) -> tensor<f4E2M1FN> {
  %r = stablehlo.convert %a : (tensor<f32>) -> tensor<f4E2M1FN>
  return %r : tensor<f4E2M1FN>
}
