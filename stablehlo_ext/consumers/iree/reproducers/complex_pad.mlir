// args: [dense<(1.0, 2.0)> : tensor<1xcomplex<f32>>]
// results: [dense<[(1.0, 2.0), (0.0, 0.0)]> : tensor<2xcomplex<f32>>]
func.func @main(%a: tensor<1xcomplex<f32>>) -> tensor<2xcomplex<f32>> {
  %zero = stablehlo.constant dense<(0.0, 0.0)> : tensor<complex<f32>>
  %r = stablehlo.pad %a, %zero, low = [0], high = [1], interior = [0]
    : (tensor<1xcomplex<f32>>, tensor<complex<f32>>) -> tensor<2xcomplex<f32>>
  return %r : tensor<2xcomplex<f32>>
}
