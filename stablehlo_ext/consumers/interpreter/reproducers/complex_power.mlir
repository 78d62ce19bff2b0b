// args: [dense<(0.0, 0.0)> : tensor<complex<f32>>]
// results: [dense<(1.0, 0.0)> : tensor<complex<f32>>]
func.func @main(%a: tensor<complex<f32>>) -> tensor<complex<f32>> {
  %r = stablehlo.power %a, %a : tensor<complex<f32>>
  return %r : tensor<complex<f32>>
}
