// RUN: stablehlo-ext-opt %s --sx-decompose-kernels | FileCheck %s

// CHECK-LABEL: func.func @main
// CHECK-NOT: custom_call
// CHECK: stablehlo.constant dense<0.000000e+00>
// CHECK-NOT: custom_call
func.func @main() -> tensor<2x3xf32> {
  %0 = stablehlo.custom_call @AllocateBuffer() : () -> tensor<2x3xf32>
  return %0 : tensor<2x3xf32>
}
