// RUN: stablehlo-ext-opt %s --sx-drop-markers | FileCheck %s

// CHECK: @main(%arg0: tensor<i32> {my.own})
// CHECK: stablehlo.optimization_barrier %arg0
func.func @main(%x: tensor<i32> {my.own, stablehlo_ext.value = dense<3> : tensor<i32>}) -> tensor<i32> {
  %r = stablehlo.optimization_barrier {stablehlo_ext.apart} %x : tensor<i32>
  return %r : tensor<i32>
}
