// args: [dense<-0.0> : tensor<f32>, dense<0.0> : tensor<f32>]
// results: [dense<true> : tensor<i1>]
func.func @main(%a: tensor<f32>, %b: tensor<f32>) -> tensor<i1> {
  %r = stablehlo.compare LT, %a, %b, TOTALORDER : (tensor<f32>, tensor<f32>) -> tensor<i1>
  return %r : tensor<i1>
}
