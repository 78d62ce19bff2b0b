// RUN: stablehlo-ext-opt %s --sx-unroll-shard-maps | FileCheck %s

// CHECK-NOT: manual_computation
// CHECK-DAG: stablehlo.slice %arg0 [0:2]
// CHECK-DAG: stablehlo.slice %arg0 [2:4]
// CHECK-COUNT-2: stablehlo.negate
// CHECK: stablehlo.concatenate
sdy.mesh @mesh = <["i"=2]>
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %r = sdy.manual_computation(%x) in_shardings=[<@mesh, [{"i"}]>] out_shardings=[<@mesh, [{"i"}]>]
      manual_axes={"i"} (%part: tensor<2xf32>) {
    %n = stablehlo.negate %part : tensor<2xf32>
    sdy.return %n : tensor<2xf32>
  } : (tensor<4xf32>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}
