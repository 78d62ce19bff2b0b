// RUN: stablehlo-ext-opt %s --sx-decompose-bitcast | FileCheck %s

// CHECK-NOT: bitcast_convert
// CHECK: stablehlo.abs
// CHECK: stablehlo.convert {{.*}} -> tensor<4xi32>
// CHECK-NOT: bitcast_convert
func.func @main(%x: tensor<4xf32>) -> tensor<4xi32> {
  %r = stablehlo.bitcast_convert %x : (tensor<4xf32>) -> tensor<4xi32>
  return %r : tensor<4xi32>
}
