// args: [dense<(1.0, 2.0)> : tensor<2xcomplex<f32>>]
// results: [dense<[(1.0, 2.0), (2.0, 4.0)]> : tensor<2xcomplex<f32>>]
func.func @main(%a: tensor<2xcomplex<f32>>) -> tensor<2xcomplex<f32>> {
  %zero = stablehlo.constant dense<(0.0, 0.0)> : tensor<complex<f32>>
  %r = "stablehlo.reduce_window"(%a, %zero) <{window_dimensions = array<i64: 3>,
    padding = dense<[[2, 0]]> : tensor<1x2xi64>}> ({
  ^bb0(%x: tensor<complex<f32>>, %y: tensor<complex<f32>>):
    %z = stablehlo.add %x, %y : tensor<complex<f32>>
    stablehlo.return %z : tensor<complex<f32>>
  }) : (tensor<2xcomplex<f32>>, tensor<complex<f32>>) -> tensor<2xcomplex<f32>>
  return %r : tensor<2xcomplex<f32>>
}
