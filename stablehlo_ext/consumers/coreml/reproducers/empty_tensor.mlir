// args: [dense<[1.0, 2.0]> : tensor<2xf32>]
// results: [dense<[1.0, 2.0]> : tensor<2xf32>]
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = stablehlo.slice %x [0:0] : (tensor<2xf32>) -> tensor<0xf32>
  %1 = stablehlo.reshape %0 : (tensor<0xf32>) -> tensor<0x2xf32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %2 = stablehlo.reduce(%1 init: %zero) applies stablehlo.add across dimensions = [0]
    : (tensor<0x2xf32>, tensor<f32>) -> tensor<2xf32>
  %r = stablehlo.add %x, %2 : tensor<2xf32>
  return %r : tensor<2xf32>
}
