// RUN: stablehlo-ext-opt %s --sx-decompose-kernels | FileCheck %s

// CHECK-NOT: custom_call
// CHECK: stablehlo.while
// CHECK-NOT: custom_call
func.func @main(%x: tensor<2xi32>) -> tensor<2xi32> {
  %r = stablehlo.custom_call @cu_lu_pivots_to_permutation(%x) : (tensor<2xi32>) -> tensor<2xi32>
  return %r : tensor<2xi32>
}
