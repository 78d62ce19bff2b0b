// RUN: stablehlo-ext-opt %s --sx-decompose-linear-algebra | FileCheck %s

// CHECK-NOT: stablehlo.cholesky
// CHECK: stablehlo.while
// CHECK: stablehlo.sqrt
// CHECK-NOT: stablehlo.cholesky
func.func @main(%a: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %r = stablehlo.cholesky %a : tensor<2x2xf32>
  return %r : tensor<2x2xf32>
}
