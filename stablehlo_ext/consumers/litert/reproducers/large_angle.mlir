// args: [dense<[1.0e10, 3.1415927]> : tensor<2xf32>]
// results: [dense<[-0.48750603, -8.742278e-8]> : tensor<2xf32>]
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %r = stablehlo.sine %x : tensor<2xf32>
  return %r : tensor<2xf32>
}
