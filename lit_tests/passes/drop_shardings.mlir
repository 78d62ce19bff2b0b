// RUN: stablehlo-ext-opt %s --sx-drop-shardings | FileCheck %s

// CHECK-NOT: sdy.mesh
// CHECK: @main(%arg0: tensor<4xf32>)
// CHECK-NEXT: stablehlo.abs %arg0 :
sdy.mesh @mesh = <["i"=2]>
func.func @main(%x: tensor<4xf32> {sdy.sharding = #sdy.sharding<@mesh, [{"i"}]>}) -> tensor<4xf32> {
  %r = stablehlo.abs %x {mhlo.sharding = "{replicated}"} : tensor<4xf32>
  return %r : tensor<4xf32>
}
