// RUN: stablehlo-ext-opt %s --sx-decompose-set-dimension-size | FileCheck %s

// CHECK-NOT: set_dimension_size
// CHECK: stablehlo.real_dynamic_slice %arg0
// CHECK-NOT: set_dimension_size
func.func @main(%x: tensor<4xf32>, %n: tensor<i32>) -> tensor<?xf32, #stablehlo.bounds<4>> {
  %r = stablehlo.set_dimension_size %x, %n, dim = 0 : (tensor<4xf32>, tensor<i32>) -> tensor<?xf32, #stablehlo.bounds<4>>
  return %r : tensor<?xf32, #stablehlo.bounds<4>>
}
