// args: [dense<[1, 2, 3]> : tensor<3xi32>, dense<[[0], [9]]> : tensor<2x1xi32>]
// results: [dense<[1, 3]> : tensor<2xi32>]
func.func @main(%x: tensor<3xi32>, %y: tensor<2x1xi32>) -> tensor<2xi32> {
  %r = "stablehlo.gather"(%x, %y) <{
    dimension_numbers = #stablehlo.gather<
      collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>,
    slice_sizes = array<i64: 1>
  }> : (tensor<3xi32>, tensor<2x1xi32>) -> tensor<2xi32>
  return %r : tensor<2xi32>
}
