// RUN: stablehlo-ext-opt %s --expand | FileCheck %s --check-prefixes=CHECK,KEEP
// RUN: stablehlo-ext-opt %s --expand --drop-shape-assertions | FileCheck %s --check-prefixes=CHECK,DROP

// CHECK-LABEL: @exact
// KEEP: @shape_assertion
// DROP-NOT: @shape_assertion
// CHECK: stablehlo.dynamic_iota
// CHECK: "stablehlo.sort"
// CHECK-SAME: is_stable = true
// CHECK: stablehlo.real_dynamic_slice {{.*}} -> tensor<?xf32>
// CHECK: stablehlo.real_dynamic_slice {{.*}} -> tensor<?xi32>
func.func @exact(%x: tensor<?xf32>, %k: tensor<i32>, %ok: tensor<i1>) -> (tensor<?xf32>, tensor<?xi32>) {
  stablehlo.custom_call @shape_assertion(%ok) {error_message = "no", has_side_effect = true} : (tensor<i1>) -> ()
  %r:2 = stablehlo.custom_call @stablehlo.dynamic_top_k(%x, %k) : (tensor<?xf32>, tensor<i32>) -> (tensor<?xf32>, tensor<?xi32>)
  return %r#0, %r#1 : tensor<?xf32>, tensor<?xi32>
}

// CHECK-LABEL: @unaggregated
// CHECK: stablehlo.compare {{ *}}LT
// CHECK: stablehlo.slice {{.*}} [0:128] : (tensor<1000xf32>) -> tensor<128xf32>
// CHECK-NOT: @less
func.func @unaggregated(%x: tensor<1000xf32>, %init: tensor<f32>) -> tensor<128xf32> {
  %r = stablehlo.custom_call @ApproxTopK(%x, %init)
      {called_computations = [@less], mhlo.backend_config = {aggregate_to_topk = false, reduction_dim = 0, top_k = 2}}
      : (tensor<1000xf32>, tensor<f32>) -> tensor<128xf32>
  return %r : tensor<128xf32>
}
func.func @less(%a: tensor<f32>, %b: tensor<f32>) -> tensor<i1> {
  %r = stablehlo.compare LT, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
  return %r : tensor<i1>
}

// CHECK-LABEL: @stays
// CHECK: @stablehlo.dynamic_rng_bit_generator
func.func @stays(%state: tensor<2xui64>, %shape: tensor<1xi32>) {
  %r:2 = stablehlo.custom_call @stablehlo.dynamic_rng_bit_generator(%state, %shape)
      {rng_algorithm = #stablehlo<rng_algorithm DEFAULT>} : (tensor<2xui64>, tensor<1xi32>) -> (tensor<2xui64>, tensor<?xui8>)
  return
}
