// args: [dense<-7.0> : tensor<f32>, dense<2.0> : tensor<f32>]
// results: [dense<-1.0> : tensor<f32>]
func.func @main(%x: tensor<f32>, %y: tensor<f32>) -> tensor<f32> {
  %r = stablehlo.remainder %x, %y : tensor<f32>
  return %r : tensor<f32>
}
