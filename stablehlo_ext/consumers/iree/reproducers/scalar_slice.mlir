// args: [dense<[[1.0], [2.0], [4.0], [8.0]]> : tensor<4x1xf32>]
// results: [dense<[[1.0], [1.0], [2.0], [4.0]]> : tensor<4x1xf32>]
func.func @main(%x: tensor<4x1xf32>) -> tensor<4x1xf32> {
  %first = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %four = stablehlo.constant dense<4> : tensor<i32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %zeros = stablehlo.constant dense<0.0> : tensor<4x1xf32>
  %rows = stablehlo.iota dim = 0 : tensor<4x1xi32>
  %same = "stablehlo.gather"(%x, %rows) <{
    dimension_numbers = #stablehlo.gather<
      offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>,
    slice_sizes = array<i64: 1, 1>
  }> : (tensor<4x1xf32>, tensor<4x1xi32>) -> tensor<4x1xf32>
  %r:2 = stablehlo.while(%i = %first, %y = %zeros) : tensor<i32>, tensor<4x1xf32>
  cond {
    %more = stablehlo.compare LT, %i, %four : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %slice = stablehlo.dynamic_slice %same, %i, %first, sizes = [1, 1]
      : (tensor<4x1xf32>, tensor<i32>, tensor<i32>) -> tensor<1x1xf32>
    %element = stablehlo.reshape %slice : (tensor<1x1xf32>) -> tensor<1xf32>
    %sum = stablehlo.reduce(%y init: %zero) applies stablehlo.add across dimensions = [0]
      : (tensor<4x1xf32>, tensor<f32>) -> tensor<1xf32>
    %rest = stablehlo.subtract %element, %sum : tensor<1xf32>
    %update = stablehlo.broadcast_in_dim %rest, dims = [1] : (tensor<1xf32>) -> tensor<1x1xf32>
    %updated = stablehlo.dynamic_update_slice %y, %update, %i, %first
      : (tensor<4x1xf32>, tensor<1x1xf32>, tensor<i32>, tensor<i32>) -> tensor<4x1xf32>
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next, %updated : tensor<i32>, tensor<4x1xf32>
  }
  return %r#1 : tensor<4x1xf32>
}
