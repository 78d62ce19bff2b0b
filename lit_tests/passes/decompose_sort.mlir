// RUN: stablehlo-ext-opt %s --sx-decompose-sort | FileCheck %s

// CHECK: stablehlo.while
// CHECK: stablehlo.gather
// CHECK: stablehlo.compare GT, {{.*}}tensor<?xf32>
// CHECK-NOT: stablehlo.sort
func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %r = "stablehlo.sort"(%x) <{dimension = 0 : i64}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %precedes = stablehlo.compare GT, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %precedes : tensor<i1>
  }) : (tensor<?xf32>) -> tensor<?xf32>
  return %r : tensor<?xf32>
}
