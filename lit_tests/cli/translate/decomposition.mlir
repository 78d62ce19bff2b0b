// RUN: stablehlo-ext-translate --interpret --verify-diagnostics %s --load="%S/../rms_norm.py"
// RUN: not stablehlo-ext-translate --interpret %s 2>&1 | FileCheck %s

// CHECK: the interpreter cannot run stablehlo.custom_call @rms_norm
func.func @main() {
  %x = stablehlo.constant dense<[[3.0, -3.0]]> : tensor<1x2xf32>
  %w = stablehlo.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %y = stablehlo.custom_call @rms_norm(%x, %w) {mhlo.backend_config = {eps = 7.0 : f32}}
      : (tensor<1x2xf32>, tensor<2xf32>) -> tensor<1x2xf32>
  check.expect_almost_eq_const %y, dense<[[0.75, -1.5]]> : tensor<1x2xf32>
  // expected-error @below {{at index [0, 1]: got -1.5, expected 1.5}}
  check.expect_almost_eq_const %y, dense<[[0.75, 1.5]]> : tensor<1x2xf32>
  return
}
