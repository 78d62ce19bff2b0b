// RUN: stablehlo-translate --interpret --split-input-file --verify-diagnostics %s
// RUN: stablehlo-translate --interpret --split-input-file --verify-diagnostics --engine=xla %s

// An empty part runs nothing.

// -----

func.func private @exact() {
  %x = stablehlo.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi64>
  %y = stablehlo.transpose %x, dims = [1, 0] : (tensor<2x2xi64>) -> tensor<2x2xi64>
  check.expect_eq %x, %x : tensor<2x2xi64>
  // expected-error @below {{check.expect_eq failed at index [0, 1]: got 2, expected 3 (2 of 4 elements differ)}}
  check.expect_eq %x, %y : tensor<2x2xi64>
  check.expect_eq_const %y, dense<[[1, 3],  // A comment with > in it.
                                   [2, 4]]> : tensor<2x2xi64>
  // expected-error @below {{at index [1, 1]: got 4, expected 5}}
  "check.expect_eq_const"(%y) <{value = dense<[[1, 3], [2, 5]]> : tensor<2x2xi64>}> : (tensor<2x2xi64>) -> ()
  %big = stablehlo.constant dense<18446744073709551615> : tensor<ui64>
  // expected-error @below {{got 18446744073709551615, expected 18446744073709551614}}
  check.expect_eq_const %big, dense<18446744073709551614> : tensor<ui64>
  %nan = stablehlo.constant dense<0x7FC00000> : tensor<f32>
  // expected-error @below {{got nan, expected nan}}
  check.expect_eq %nan, %nan : tensor<f32>
  return
}

// -----

#near = dense<[1.00005, 0x7FC00000, 0x7F800000]> : tensor<3xf32>
func.func @almost() {
  %x = stablehlo.constant dense<[1.0, 0x7FC00000, 0x7F800000]> : tensor<3xf32>
  check.expect_almost_eq_const %x, #near
  // expected-error @below {{got 1.0, expected 1.00005; the tolerance is 1e-05}}
  check.expect_almost_eq_const %x, #near, tolerance = 1.0e-5
  // expected-error @below {{at index [1]: got nan, expected 0.0}}
  check.expect_almost_eq_const %x, dense<[1.0, 0.0, 0x7F800000]> : tensor<3xf32> {tolerance = 9.0 : f64}
  // expected-error @below {{at index [2]: got inf, expected -inf}}
  check.expect_almost_eq_const %x, dense<[1.0, 0x7FC00000, 0xFF800000]> : tensor<3xf32>
  %z = stablehlo.constant dense<(1.0, 2.0)> : tensor<1xcomplex<f64>>
  // expected-error @below {{got (1+2j), expected (1+2.5j)}}
  check.expect_almost_eq_const %z, dense<(1.0, 2.5)> : tensor<1xcomplex<f64>>
  return
}

// -----

func.func @ulps() {
  %x = stablehlo.constant dense<[0x3F80, 0x8001, 0x7FC0]> : tensor<3xbf16>
  %y = stablehlo.constant dense<[0x3F82, 0x0002, 0x7FC1]> : tensor<3xbf16>
  check.expect_close %x, %y, max_ulp_difference = 3 : tensor<3xbf16>, tensor<3xbf16>
  // expected-error-re @below {{at index [1]{{.*}} 3 ULPs apart; allowed are 0 to 2 ULPs}}
  check.expect_close %x, %y, max_ulp_difference = 2 : tensor<3xbf16>, tensor<3xbf16>
  // expected-error @below {{at index [2]}}
  check.expect_close %x, %y, max_ulp_difference = 3, min_ulp_difference = 2 : tensor<3xbf16>, tensor<3xbf16>
  %most = stablehlo.constant dense<0x7F7F> : tensor<bf16>
  %inf = stablehlo.constant dense<0x7F80> : tensor<bf16>
  // expected-error @below {{expected inf}}
  check.expect_close %most, %inf, max_ulp_difference = 1000 : tensor<bf16>, tensor<bf16>
  return
}

// -----

func.func @main() -> tensor<i1> {
  %x = stablehlo.constant dense<1.0> : tensor<f32>
  %y = stablehlo.constant dense<1.0005> : tensor<f32>
  stablehlo.custom_call @check.expect_almost_eq(%x, %y) {has_side_effect = true} : (tensor<f32>, tensor<f32>) -> ()
  call @compare(%x, %y) : (tensor<f32>, tensor<f32>) -> ()
  // expected-error @below {{check.eq failed}}
  %unused = stablehlo.custom_call @check.eq(%x, %y) : (tensor<f32>, tensor<f32>) -> tensor<i1>
  %held = stablehlo.custom_call @check.eq(%x, %x) : (tensor<f32>, tensor<f32>) -> tensor<i1>
  return %held : tensor<i1>
}
func.func private @compare(%x: tensor<f32>, %y: tensor<f32>) attributes {no_inline} {
  // expected-error @below {{allowed are 0 to 3 ULPs}}
  stablehlo.custom_call @check.expect_close(%x, %y) : (tensor<f32>, tensor<f32>) -> ()
  return
}
func.func @forgotten(%x: tensor<f32>) {
  // expected-warning @below {{this check never runs, because the entry does not call @forgotten}}
  check.expect_eq %x, %x : tensor<f32>
  return
}

// -----

module @inner {
  func.func @main(%x: tensor<f32>) {
    // expected-warning @below {{it is in none of the outermost module's functions}}
    check.expect_almost_eq %x, %x, tolerance = 1e-3 : tensor<f32>
    return
  }
}
func.func @main() {
  %x = stablehlo.constant dense<1> : tensor<2xi32>
  %y = stablehlo.constant dense<1> : tensor<3xi32>
  %a = stablehlo.convert %x : (tensor<2xi32>) -> tensor<?xi32>
  %b = stablehlo.convert %y : (tensor<3xi32>) -> tensor<?xi32>
  // expected-error @below {{got int32[2], expected int32[3]}}
  check.expect_eq %a, %b : tensor<?xi32>
  return
}

// -----

func.func @main() {
  %x = stablehlo.constant dense<1> : tensor<i32>
  // expected-error @below {{@check.expect_equal is unknown}}
  stablehlo.custom_call @check.expect_equal(%x, %x) : (tensor<i32>, tensor<i32>) -> ()
  return
}

// -----

func.func @main() {
  %x = stablehlo.constant dense<1.0> : tensor<f32>
  %q = stablehlo.uniform_quantize %x : (tensor<f32>) -> tensor<!quant.uniform<i8:f32, 0.5:3>>
  // expected-error @below {{pass it through uniform_dequantize first}}
  check.expect_eq %q, %q : tensor<!quant.uniform<i8:f32, 0.5:3>>
  return
}
