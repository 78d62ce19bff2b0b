// args: [dense<[(1.0e20, 1.0e20)]> : tensor<1xcomplex<f32>>, dense<[(1.0e20, 1.0e20)]> : tensor<1xcomplex<f32>>]
// results: [dense<[(1.0, 0.0)]> : tensor<1xcomplex<f32>>]
func.func @main(%a: tensor<1xcomplex<f32>>, %b: tensor<1xcomplex<f32>>) -> tensor<1xcomplex<f32>> {
  %r = stablehlo.divide %a, %b : tensor<1xcomplex<f32>>
  return %r : tensor<1xcomplex<f32>>
}
