// RUN: stablehlo-ext-opt %s --sx-interpreter-workarounds | FileCheck %s

// CHECK: %[[DIVISOR:.*]] = stablehlo.select
// CHECK-NEXT: stablehlo.divide %arg0, %[[DIVISOR]]
func.func @main(%a: tensor<i32>, %b: tensor<i32>) -> tensor<i32> {
  %r = stablehlo.divide %a, %b : tensor<i32>
  return %r : tensor<i32>
}
