// RUN: stablehlo-ext-opt %s --sx-unpin-buffers | FileCheck %s

// CHECK-LABEL: func.func @main
// CHECK-SAME: (%[[X:.*]]: tensor<4xf32>)
// CHECK-NOT: custom_call
// CHECK: %[[Y:.*]] = call @forward(%[[X]]) : (tensor<4xf32>) -> tensor<4xf32>
// CHECK-NEXT: return %[[Y]]
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = stablehlo.custom_call @Pin(%x) : (tensor<4xf32>) -> memref<4xf32>
  %1 = call @forward(%0) : (memref<4xf32>) -> memref<4xf32>
  %2 = stablehlo.custom_call @Unpin(%1) : (memref<4xf32>) -> tensor<4xf32>
  return %2 : tensor<4xf32>
}

// CHECK-NOT: memref
func.func private @forward(%buffer: memref<4xf32>) -> memref<4xf32> {
  return %buffer : memref<4xf32>
}
