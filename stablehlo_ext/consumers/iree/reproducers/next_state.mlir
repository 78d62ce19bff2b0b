// args: [dense<1.0> : tensor<f32>, dense<9.0> : tensor<f32>]
// results: [dense<10.0> : tensor<f32>]
func.func @main(%x: tensor<f32>, %limit: tensor<f32>) -> tensor<f32> {
  %r:2 = stablehlo.while(%a = %x, %b = %limit) : tensor<f32>, tensor<f32>
  cond {
    %more = stablehlo.compare LT, %a, %limit : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %sum = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %sum, %sum : tensor<f32>, tensor<f32>
  }
  return %r#0 : tensor<f32>
}
