// RUN: stablehlo-ext-opt %s --sx-drop-iree-workarounds | FileCheck %s

// CHECK-LABEL: @main
// CHECK-NEXT: %[[USERS:.*]] = stablehlo.optimization_barrier %arg0 :
// CHECK-NEXT: return %[[USERS]]
// CHECK-NOT: func.func
func.func @main(%x: tensor<4xf32>, %never: tensor<i1>) -> tensor<4xf32> {
  %a = stablehlo.optimization_barrier {stablehlo_ext.apart} %x : tensor<4xf32>
  %b = call @own_buffer(%a, %never) {stablehlo_ext.own_buffer} : (tensor<4xf32>, tensor<i1>) -> tensor<4xf32>
  %r = stablehlo.optimization_barrier %b : tensor<4xf32>
  return %r : tensor<4xf32>
}
func.func private @own_buffer(%r: tensor<4xf32>, %never: tensor<i1>) -> tensor<4xf32> {
  // Its body does not matter.
  return %r : tensor<4xf32>
}
