// RUN: stablehlo-ext-opt %s --sx-fold-tuples | FileCheck %s

// CHECK-NOT: get_tuple_element
// CHECK: return %arg1
func.func @main(%x: tensor<4xf32>, %i: tensor<i32>) -> tensor<i32> {
  %both = stablehlo.tuple %x, %i : tuple<tensor<4xf32>, tensor<i32>>
  %r = stablehlo.get_tuple_element %both[1] : (tuple<tensor<4xf32>, tensor<i32>>) -> tensor<i32>
  return %r : tensor<i32>
}
