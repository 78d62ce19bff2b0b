// RUN: stablehlo-translate %s --interpret --args='[dense<[[1, 2], [3, 4]]> : tensor<2x2xi4>, dense<(1.0, -2.0)> : tensor<complex<f32>>]' | FileCheck %s
// RUN: stablehlo-translate %s --interpret --interpreter-print-dense --args='[dense<1> : tensor<1x2xi4>, dense<(1.0, -2.0)> : tensor<complex<f32>>]' | FileCheck %s --check-prefix=DENSE
// RUN: not stablehlo-translate %s --interpret 2>&1 | FileCheck %s --check-prefix=MISSING
// RUN: not stablehlo-translate %s --interpret --args='[1, 2]' 2>&1 | FileCheck %s --check-prefix=NUMBERS

// CHECK:      %{{.*}} = tensor<f32> {-2.000000e+00}
// CHECK-NEXT: tensor<2x2xi4> {
// CHECK-NEXT:   [
// CHECK-NEXT:     [-1, -2],
// CHECK-NEXT:     [-3, -4]
// CHECK-NEXT:   ]
// CHECK-NEXT: }
// CHECK-NEXT: tensor<complex<f32>> {[1.000000e+00, -2.000000e+00]}
// DENSE: dense<-1> : tensor<1x2xi4>
// MISSING: takes 2 arguments, got 0
// NUMBERS: --args takes a list such as
func.func @main(%x: tensor<?x2xi4>, %z: tensor<complex<f32>>) -> (tensor<?x2xi4>, tensor<complex<f32>>) {
  %y = stablehlo.negate %x : tensor<?x2xi4>
  %i = stablehlo.imag %z : (tensor<complex<f32>>) -> tensor<f32>
  interpreter.print %i : tensor<f32>
  return %y, %z : tensor<?x2xi4>, tensor<complex<f32>>
}
