// RUN: stablehlo-ext-opt %s --sx-decompose-top-k | FileCheck %s

// CHECK: "stablehlo.sort"
// CHECK-SAME: is_stable = true
// CHECK: stablehlo.slice {{.*}} [0:2] : (tensor<4xf32>)
// CHECK: stablehlo.slice {{.*}} [0:2] : (tensor<4xi32>)
// CHECK-NOT: custom_call
func.func @main(%x: tensor<4xf32>) -> (tensor<2xf32>, tensor<2xi32>) {
  %r, %s = stablehlo.custom_call @TopK(%x) : (tensor<4xf32>) -> (tensor<2xf32>, tensor<2xi32>)
  return %r, %s : tensor<2xf32>, tensor<2xi32>
}
