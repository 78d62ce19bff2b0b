// RUN: stablehlo-ext-opt %s --sx-legalize-static-chlo | FileCheck %s

// CHECK-LABEL: @main
// CHECK-NEXT: stablehlo.multiply %arg0, %arg0
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %r = chlo.square %x : tensor<4xf32> -> tensor<4xf32>
  return %r : tensor<4xf32>
}
