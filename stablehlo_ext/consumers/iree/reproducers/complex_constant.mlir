// args: []
// results: [dense<(1.0, 2.0)> : tensor<4xcomplex<f64>>]
func.func @main() -> tensor<4xcomplex<f64>> {
  %r = stablehlo.constant dense<(1.0, 2.0)> : tensor<4xcomplex<f64>>
  return %r : tensor<4xcomplex<f64>>
}
