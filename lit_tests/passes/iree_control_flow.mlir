// RUN: stablehlo-ext-opt %s --sx-iree-control-flow | FileCheck %s

// CHECK: "stablehlo.if"
// CHECK: call @own_buffer{{.*}} {stablehlo_ext.own_buffer}
// CHECK: func.func private @own_buffer
// CHECK-SAME: noinline
func.func @main(%x: tensor<?xf32>, %c: tensor<i1>) -> tensor<?xf32> {
  %r = "stablehlo.if"(%c) ({
    %n = stablehlo.negate %x : tensor<?xf32>
    stablehlo.return %n : tensor<?xf32>
  }, {
    stablehlo.return %x : tensor<?xf32>
  }) : (tensor<i1>) -> tensor<?xf32>
  return %r : tensor<?xf32>
}
