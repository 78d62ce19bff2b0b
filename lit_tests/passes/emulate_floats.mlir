// RUN: stablehlo-ext-opt %s --sx-emulate-floats | FileCheck %s

// A negation is exact, and a square root is rounded.
// CHECK: func.func private @root(%[[X:.*]]: tensor<f32>) -> tensor<f32>
// CHECK-NEXT: %[[N:.*]] = stablehlo.negate %[[X]] : tensor<f32>
// CHECK-NEXT: stablehlo.sqrt %[[N]] : tensor<f32>
// CHECK: stablehlo.constant dense<6.553600e+04>
// CHECK-NOT: bf16
func.func private @root(%x: tensor<bf16>) -> tensor<bf16> {
  %0 = stablehlo.negate %x : tensor<bf16>
  %1 = stablehlo.sqrt %0 : tensor<bf16>
  return %1 : tensor<bf16>
}
