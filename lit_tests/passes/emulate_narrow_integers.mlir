// RUN: stablehlo-ext-opt %s --sx-emulate-narrow-integers | FileCheck %s

// CHECK: func.func private @twice(%[[X:.*]]: tensor<i32>) -> tensor<i32>
// CHECK-NEXT: %[[SUM:.*]] = stablehlo.add %[[X]], %[[X]]
// CHECK-NEXT: %[[MASK:.*]] = stablehlo.constant dense<255>
// CHECK-NEXT: stablehlo.and %[[SUM]], %[[MASK]]
func.func private @twice(%x: tensor<ui8>) -> tensor<ui8> {
  %0 = stablehlo.add %x, %x : tensor<ui8>
  return %0 : tensor<ui8>
}
