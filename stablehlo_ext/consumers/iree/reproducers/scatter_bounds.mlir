// args: [dense<0> : tensor<2x2xi32>, dense<[[0, 2], [1, 1]]> : tensor<2x2xi32>, dense<[5, 7]> : tensor<2xi32>]
// results: [dense<[[0, 0], [0, 7]]> : tensor<2x2xi32>]
func.func @main(%a: tensor<2x2xi32>, %b: tensor<2x2xi32>, %c: tensor<2xi32>) -> tensor<2x2xi32> {
  %r = "stablehlo.scatter"(%a, %b, %c) <{scatter_dimension_numbers = #stablehlo.scatter<
    inserted_window_dims = [0, 1], scatter_dims_to_operand_dims = [0, 1], index_vector_dim = 1>}> ({
  ^bb0(%x: tensor<i32>, %y: tensor<i32>):
    %z = stablehlo.add %x, %y : tensor<i32>
    stablehlo.return %z : tensor<i32>
  }) : (tensor<2x2xi32>, tensor<2x2xi32>, tensor<2xi32>) -> tensor<2x2xi32>
  return %r : tensor<2x2xi32>
}
