// args: [dense<[0x7F800000, 2.0]> : tensor<2xf32>]
// results: [dense<[0x7F800000, 8.0]> : tensor<2xf32>]
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %three = stablehlo.constant dense<3.0> : tensor<f32>
  %y = stablehlo.broadcast_in_dim %three, dims = [] : (tensor<f32>) -> tensor<2xf32>
  %r = stablehlo.power %x, %y : tensor<2xf32>
  return %r : tensor<2xf32>
}
