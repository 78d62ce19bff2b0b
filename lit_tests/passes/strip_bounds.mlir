// RUN: stablehlo-ext-opt %s --sx-strip-bounds | FileCheck %s

// CHECK: @main(%arg0: tensor<?xf32>) -> tensor<?xf32>
// CHECK-NOT: bounds
func.func @main(%x: tensor<?xf32, #stablehlo.bounds<4>>) -> tensor<?xf32, #stablehlo.bounds<4>> {
  %r = stablehlo.abs %x : tensor<?xf32, #stablehlo.bounds<4>>
  return %r : tensor<?xf32, #stablehlo.bounds<4>>
}
