// RUN: stablehlo-ext-opt %s --sx-legalize-to-stablehlo | FileCheck %s

// CHECK: @main(%arg0: tensor<4xf32>, %arg1: tensor<i32>)
// CHECK-DAG: stablehlo.abs %arg0
// CHECK-DAG: stablehlo.add %arg1, %arg1
func.func @main(%x: tensor<4xf32>, %n: i32) -> (tensor<4xf32>, i32) {
  %r = mhlo.abs %x : tensor<4xf32>
  %s = arith.addi %n, %n : i32
  return %r, %s : tensor<4xf32>, i32
}
