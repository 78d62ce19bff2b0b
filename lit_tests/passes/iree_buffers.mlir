// RUN: stablehlo-ext-opt %s --sx-iree-buffers | FileCheck %s

// The branch may return the buffer of %y, which the update must not overwrite.
// CHECK-LABEL: @main
// CHECK: call @keep_alive
// CHECK: %[[Y:.*]] = stablehlo.negate
// CHECK: %[[COPY:.*]] = stablehlo.select %{{.*}}, %{{.*}}, %[[Y]]
// CHECK-NEXT: stablehlo.dynamic_update_slice %[[COPY]]
func.func @main(%x: tensor<4xf32>, %u: tensor<1xf32>, %i: tensor<i32>, %c: tensor<i1>)
    -> (tensor<4xf32>, tensor<4xf32>) {
  %y = stablehlo.negate %x : tensor<4xf32>
  %r = "stablehlo.if"(%c) ({
    stablehlo.return %y : tensor<4xf32>
  }, {
    stablehlo.return %x : tensor<4xf32>
  }) : (tensor<i1>) -> tensor<4xf32>
  %z = stablehlo.dynamic_update_slice %y, %u, %i
    : (tensor<4xf32>, tensor<1xf32>, tensor<i32>) -> tensor<4xf32>
  return %r, %z : tensor<4xf32>, tensor<4xf32>
}
