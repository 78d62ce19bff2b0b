// args: [dense<1.0> : tensor<f32>]
// results: [dense<11.0> : tensor<f32>]
func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %two = stablehlo.constant dense<2> : tensor<i32>
  %twos = stablehlo.broadcast_in_dim %two, dims = [] : (tensor<i32>) -> tensor<5xi32>
  %floats = stablehlo.convert %twos : (tensor<5xi32>) -> tensor<5xf32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %sum = stablehlo.reduce(%floats init: %zero) applies stablehlo.add across dimensions = [0]
    : (tensor<5xf32>, tensor<f32>) -> tensor<f32>
  %r = stablehlo.add %x, %sum : tensor<f32>
  return %r : tensor<f32>
}
