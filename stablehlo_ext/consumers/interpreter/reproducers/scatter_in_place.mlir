// args: [dense<[1, 2]> : tensor<2xi32>, dense<0> : tensor<1xi32>, dense<7> : tensor<i32>]
// results: [dense<[7, 4]> : tensor<2xi32>, dense<[2, 4]> : tensor<2xi32>]
func.func @main(%a: tensor<2xi32>, %b: tensor<1xi32>, %c: tensor<i32>) -> (tensor<2xi32>, tensor<2xi32>) {
  %s = stablehlo.add %a, %a : tensor<2xi32>
  %r = "stablehlo.scatter"(%s, %b, %c) <{scatter_dimension_numbers = #stablehlo.scatter<
    inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 0>}> ({
  ^bb0(%old: tensor<i32>, %new: tensor<i32>):
    stablehlo.return %new : tensor<i32>
  }) : (tensor<2xi32>, tensor<1xi32>, tensor<i32>) -> tensor<2xi32>
  return %r, %s : tensor<2xi32>, tensor<2xi32>
}
