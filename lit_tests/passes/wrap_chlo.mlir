// RUN: stablehlo-ext-opt %s --sx-wrap-chlo --load="%S/kernels.py" --consumer=npu | FileCheck %s

// CHECK: stablehlo.composite "chlo.erf" %arg0
// CHECK-NEXT: chlo.erfc
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = chlo.erf %x : tensor<4xf32> -> tensor<4xf32>
  %r = chlo.erfc %y : tensor<4xf32> -> tensor<4xf32>
  return %r : tensor<4xf32>
}
