// RUN: stablehlo-ext-opt %s --sx-fold-branches | FileCheck %s

// CHECK-NOT: {{case|abs}}
// CHECK: stablehlo.negate
// CHECK-NOT: {{case|abs}}
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r = "stablehlo.case"(%one) ({
    %a = stablehlo.abs %x : tensor<4xf32>
    stablehlo.return %a : tensor<4xf32>
  }, {
    %n = stablehlo.negate %x : tensor<4xf32>
    stablehlo.return %n : tensor<4xf32>
  }) : (tensor<i32>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}
