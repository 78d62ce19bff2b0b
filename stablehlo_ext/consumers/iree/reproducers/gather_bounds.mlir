// args: [dense<[[1, 2], [3, 4]]> : tensor<2x2xi32>, dense<[[-1], [5]]> : tensor<2x1xi32>]
// results: [dense<[[1, 2], [3, 4]]> : tensor<2x2xi32>]
func.func @main(%a: tensor<2x2xi32>, %b: tensor<2x1xi32>) -> tensor<2x2xi32> {
  %r = "stablehlo.gather"(%a, %b) <{slice_sizes = array<i64: 1, 2>,
    dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0],
      start_index_map = [0], index_vector_dim = 1>}> : (tensor<2x2xi32>, tensor<2x1xi32>) -> tensor<2x2xi32>
  return %r : tensor<2x2xi32>
}
