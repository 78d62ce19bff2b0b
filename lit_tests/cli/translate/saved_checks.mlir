// RUN: stablehlo-translate --serialize %s -o %t
// RUN: not stablehlo-translate --interpret %t 2>&1 | FileCheck %s
// RUN: stablehlo-opt --like-upstream %t | not stablehlo-translate --interpret 2>&1 | FileCheck %s
// RUN: stablehlo-opt --specialize= --decompose --emit-bytecode %s | not stablehlo-translate --interpret 2>&1 | FileCheck %s

// CHECK: check.expect_eq_const failed at index []: got 1, expected 2
func.func private @"check.expect_eq"(%x: tensor<i32>) {
  check.expect_eq_const %x, dense<2> : tensor<i32>
  return loc("check.py"("check.py":1:1))
}
func.func @main() {
  %x = stablehlo.constant dense<1> : tensor<i32>
  call @"check.expect_eq"(%x) : (tensor<i32>) -> ()
  return
}
