// RUN: stablehlo-ext-opt %s --sx-decompose-scatter | FileCheck %s

// Whole rows move together, so only their three indices are sorted.
// CHECK: stablehlo.sort
// CHECK: (tensor<3xi32>, tensor<3xi32>) ->
// CHECK: stablehlo.select {{.*}} tensor<5x8xf32>
// CHECK-NOT: stablehlo.scatter
func.func @main(%x: tensor<5x8xf32>, %i: tensor<3x1xi32>, %rows: tensor<3x8xf32>) -> tensor<5x8xf32> {
  %r = "stablehlo.scatter"(%x, %i, %rows) <{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1],
    inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %sum = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %sum : tensor<f32>
  }) : (tensor<5x8xf32>, tensor<3x1xi32>, tensor<3x8xf32>) -> tensor<5x8xf32>
  return %r : tensor<5x8xf32>
}
