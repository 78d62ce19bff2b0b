// RUN: stablehlo-ext-opt %s --sx-decompose-branches --consumer=coreml | FileCheck %s

// CHECK-NOT: stablehlo.if
// CHECK: stablehlo.while
// CHECK: stablehlo.sine
// CHECK: stablehlo.while
// CHECK: stablehlo.cosine
func.func @main(%p: tensor<i1>, %x: tensor<2xf32>) -> tensor<2xf32> {
  %r = "stablehlo.if"(%p) ({
    %a = stablehlo.sine %x : tensor<2xf32>
    stablehlo.return %a : tensor<2xf32>
  }, {
    %b = stablehlo.cosine %x : tensor<2xf32>
    stablehlo.return %b : tensor<2xf32>
  }) : (tensor<i1>) -> tensor<2xf32>
  return %r : tensor<2xf32>
}
