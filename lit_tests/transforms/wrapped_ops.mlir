// RUN: stablehlo-ext-opt %s --specialize='f32[2,5]' | FileCheck %s
// RUN: stablehlo-ext-opt %s --expand | FileCheck %s --check-prefix=EXPAND

// JAX 0.8 exports these ops as custom calls.
// CHECK-LABEL: @main(%arg0: tensor<2x5xf32>) -> tensor<2x3xf32>
// CHECK-NOT: {{custom_call|chlo}}
// EXPAND: custom_call @mhlo.erf
// EXPAND-NOT: mhlo.topk
// EXPAND: stablehlo.real_dynamic_slice {{.*}} -> tensor<?x3xf32>
func.func @main(%x: tensor<?x5xf32>) -> tensor<?x3xf32> {
  %e = stablehlo.custom_call @mhlo.erf(%x) {mhlo.attributes = {}, mhlo.version = 1 : i64}
      : (tensor<?x5xf32>) -> tensor<?x5xf32>
  %top:2 = stablehlo.custom_call @mhlo.topk(%e) {mhlo.attributes = {k = 3 : i64, largest = true}, mhlo.version = 1 : i64}
      : (tensor<?x5xf32>) -> (tensor<?x3xf32>, tensor<?x3xi32>)
  return %top#0 : tensor<?x3xf32>
}
