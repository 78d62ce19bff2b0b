// RUN: stablehlo-ext-opt %s --sx-iree-indexing | FileCheck %s

// CHECK: stablehlo.minimum
// CHECK: %[[SAFE:.*]] = stablehlo.maximum
// CHECK: "stablehlo.gather"(%arg0, %[[SAFE]])
// CHECK-SAME: stablehlo_ext.in_bounds
func.func @main(%x: tensor<2x2xf32>, %i: tensor<1xi32>) -> tensor<2xf32> {
  %r = "stablehlo.gather"(%x, %i) <{slice_sizes = array<i64: 1, 2>, dimension_numbers = #stablehlo.gather<
    offset_dims = [0], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 0>}>
    : (tensor<2x2xf32>, tensor<1xi32>) -> tensor<2xf32>
  return %r : tensor<2xf32>
}
