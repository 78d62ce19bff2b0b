// RUN: stablehlo-ext-opt %s --sx-emulate-wide-integers | FileCheck %s

// CHECK: func.func private @high(%{{.*}}: tensor<ui32>, %[[HIGH:.*]]: tensor<ui32>) -> tensor<ui32>
// CHECK-NEXT: return %[[HIGH]]
func.func private @high(%x: tensor<ui64>) -> tensor<ui32> {
  %c = stablehlo.constant dense<32> : tensor<ui64>
  %0 = stablehlo.shift_right_logical %x, %c : tensor<ui64>
  %1 = stablehlo.convert %0 : (tensor<ui64>) -> tensor<ui32>
  return %1 : tensor<ui32>
}
