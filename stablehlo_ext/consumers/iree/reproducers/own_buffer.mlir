// args: [dense<2> : tensor<i32>, dense<[0.0, 3.0, 6.0, 2.0, 5.0]> : tensor<5xf32>]
// results: [dense<[0.0, 3.0, 6.0, 2.0, 5.0]> : tensor<5xf32>]
func.func @main(%i: tensor<i32>, %x: tensor<?xf32>) -> tensor<?xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %true = stablehlo.constant dense<true> : tensor<i1>
  %one = stablehlo.constant dense<1.0> : tensor<f32>
  %size = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?xf32>) -> tensor<i32>
  %shape = stablehlo.reshape %size : (tensor<i32>) -> tensor<1xi32>
  %ones = stablehlo.dynamic_broadcast_in_dim %one, %shape, dims = []
    : (tensor<f32>, tensor<1xi32>) -> tensor<?xf32>
  %element = stablehlo.dynamic_slice %x, %i, sizes = [1] : (tensor<?xf32>, tensor<i32>) -> tensor<1xf32>
  %same = stablehlo.dynamic_update_slice %x, %element, %i
    : (tensor<?xf32>, tensor<1xf32>, tensor<i32>) -> tensor<?xf32>
  %again = stablehlo.compare LT, %i, %zero : (tensor<i32>, tensor<i32>) -> tensor<i1>
  %r:3 = stablehlo.while(%kept = %same, %more = %true, %y = %ones)
    : tensor<?xf32>, tensor<i1>, tensor<?xf32>
  cond {
    stablehlo.return %more : tensor<i1>
  } do {
    %next = stablehlo.and %again, %more : tensor<i1>
    stablehlo.return %kept, %next, %kept : tensor<?xf32>, tensor<i1>, tensor<?xf32>
  }
  return %r#2 : tensor<?xf32>
}
