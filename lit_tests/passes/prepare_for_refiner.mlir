// RUN: stablehlo-ext-opt %s --sx-prepare-for-refiner | FileCheck %s

// CHECK: stablehlo.or
// CHECK: stablehlo.and
// CHECK: %[[K:.*]] = stablehlo.convert %arg2 : (tensor<ui8>) -> tensor<i64>
// CHECK: @stablehlo.dynamic_top_k(%arg1, %[[K]])
// CHECK-NOT: is_stable
func.func @main(%b: tensor<i1>, %x: tensor<4xf32>, %k: tensor<ui8>) -> (tensor<i1>, tensor<?xf32>, tensor<?xi32>) {
  %r = stablehlo.clamp %b, %b, %b : tensor<i1>
  %s, %t = stablehlo.custom_call @stablehlo.dynamic_top_k(%x, %k) {is_stable = true}
    : (tensor<4xf32>, tensor<ui8>) -> (tensor<?xf32>, tensor<?xi32>)
  return %r, %s, %t : tensor<i1>, tensor<?xf32>, tensor<?xi32>
}
