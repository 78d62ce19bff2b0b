// RUN: stablehlo-ext-opt %s --sx-iree-fusion-barriers | FileCheck %s

// CHECK: stablehlo.slice
// CHECK-NEXT: stablehlo.optimization_barrier {stablehlo_ext.apart}
// CHECK-NEXT: stablehlo.reverse
func.func @main(%x: tensor<4xf32>) -> tensor<2xf32> {
  %even = stablehlo.slice %x [0:4:2] : (tensor<4xf32>) -> tensor<2xf32>
  %r = stablehlo.reverse %even, dims = [0] : tensor<2xf32>
  return %r : tensor<2xf32>
}
