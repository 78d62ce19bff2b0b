// RUN: stablehlo-ext-opt %s --sx-boolean-sums-to-or | FileCheck %s

// CHECK: stablehlo.or %arg0, %arg0
// CHECK: stablehlo.add %arg1, %arg1
func.func @main(%a: tensor<i1>, %b: tensor<i32>) -> (tensor<i1>, tensor<i32>) {
  %r = stablehlo.add %a, %a : tensor<i1>
  %s = stablehlo.add %b, %b : tensor<i32>
  return %r, %s : tensor<i1>, tensor<i32>
}
