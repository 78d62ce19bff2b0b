// RUN: stablehlo-ext-opt %s --load="%S/../rms_norm.py" \
// RUN:   --split-input-file --verify-diagnostics --decompose | FileCheck %s
// RUN: stablehlo-ext-opt %s --load="%S/../rms_norm.py" \
// RUN:   --split-input-file --verify-diagnostics --decompose --keep=rms_norm \
// RUN:   | FileCheck %s --check-prefix=KEEP

// CHECK-LABEL: @valid
// CHECK-NOT: custom_call
// CHECK: stablehlo.reduce
// CHECK-NOT: custom_call
// KEEP: custom_call @rms_norm
func.func @valid(%x: tensor<?x8xf32>, %w: tensor<8xf32>) -> tensor<?x8xf32> {
  %y = stablehlo.custom_call @rms_norm(%x, %w) {mhlo.backend_config = {eps = 0.5 : f32}}
      : (tensor<?x8xf32>, tensor<8xf32>) -> tensor<?x8xf32>
  return %y : tensor<?x8xf32>
}

// -----

func.func @short_weight(%x: tensor<2x8xf32>, %w: tensor<4xf32>) {
  // expected-error @below {{rms_norm (weight): expects f32[d] with d = 8, got tensor<4xf32>}}
  %y = stablehlo.custom_call @rms_norm(%x, %w) : (tensor<2x8xf32>, tensor<4xf32>) -> tensor<2x8xf32>
  return
}

// -----

func.func @negative_eps(%x: tensor<8xf32>) {
  // expected-error @below {{rms_norm (C1): expects eps > 0, got eps: -1.0}}
  %y = stablehlo.custom_call @rms_norm(%x, %x) {api_version = 4 : i32, backend_config = {eps = -1.0 : f32}}
      : (tensor<8xf32>, tensor<8xf32>) -> tensor<8xf32>
  return
}
