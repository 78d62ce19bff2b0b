// RUN: stablehlo-ext-opt %s --sx-drop-sharding-hints | FileCheck %s

// CHECK-LABEL: @main
// CHECK-NEXT: return %arg0
sdy.mesh @mesh = <["i"=2]>
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = sdy.sharding_constraint %x <@mesh, [{"i"}]> : tensor<4xf32>
  %r = stablehlo.custom_call @Sharding(%y) : (tensor<4xf32>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}
