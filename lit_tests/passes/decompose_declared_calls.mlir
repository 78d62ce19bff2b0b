// RUN: stablehlo-ext-opt %s --sx-decompose-declared-calls --load="%S/kernels.py" | FileCheck %s

// CHECK: %[[SUM:.*]] = stablehlo.add %arg0, %arg0
// CHECK-NEXT: custom_call @other(%[[SUM]])
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = stablehlo.custom_call @twice(%x) : (tensor<4xf32>) -> tensor<4xf32>
  %r = stablehlo.custom_call @other(%y) : (tensor<4xf32>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}
