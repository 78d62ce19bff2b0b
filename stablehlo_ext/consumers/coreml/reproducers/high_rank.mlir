// args: [dense<[1.0, 2.0]> : tensor<2xf32>]
// results: [dense<[1.0, 4.0]> : tensor<2xf32>]
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = stablehlo.reshape %x : (tensor<2xf32>) -> tensor<1x1x1x1x1x2xf32>
  %1 = stablehlo.multiply %0, %0 : tensor<1x1x1x1x1x2xf32>
  %r = stablehlo.reshape %1 : (tensor<1x1x1x1x1x2xf32>) -> tensor<2xf32>
  return %r : tensor<2xf32>
}
