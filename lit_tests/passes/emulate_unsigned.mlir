// RUN: stablehlo-ext-opt %s --sx-emulate-unsigned | FileCheck %s

// CHECK: func.func private @f(%[[X:.*]]: tensor<i32>) -> tensor<i32>
// CHECK-NEXT: %[[ALL:.*]] = stablehlo.constant dense<-1> : tensor<i32>
// CHECK-NEXT: stablehlo.add %[[X]], %[[ALL]]
func.func private @f(%x: tensor<ui32>) -> tensor<ui32> {
  %c = stablehlo.constant dense<4294967295> : tensor<ui32>
  %0 = stablehlo.add %x, %c : tensor<ui32>
  return %0 : tensor<ui32>
}
