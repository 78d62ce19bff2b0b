// RUN: stablehlo-ext-opt %s --sx-decompose-slicing | FileCheck %s

// CHECK-NOT: dynamic_slice
// CHECK: stablehlo.minimum
// CHECK: stablehlo.gather
// CHECK-NOT: dynamic_slice
func.func @main(%x: tensor<4xf32>, %i: tensor<i32>) -> tensor<2xf32> {
  %r = stablehlo.dynamic_slice %x, %i, sizes = [2] : (tensor<4xf32>, tensor<i32>) -> tensor<2xf32>
  return %r : tensor<2xf32>
}
