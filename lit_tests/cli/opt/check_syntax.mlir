// RUN: stablehlo-opt %s --split-input-file --verify-diagnostics --verify-roundtrip --canonicalize --cse | FileCheck %s
// RUN: stablehlo-opt %s --split-input-file --verify-diagnostics --mlir-print-op-generic > %t
// RUN: FileCheck %s --check-prefix=GENERIC < %t
// RUN: stablehlo-opt %t --split-input-file | FileCheck %s

// CHECK-LABEL: @all_forms
// CHECK-SAME: {check.note = "check.expect_eq %x"}
func.func @all_forms(%x: tensor<2xf32>) attributes {check.note = "check.expect_eq %x"} {
  // CHECK-NEXT: check.expect_eq %arg0, %arg0 {mine} : tensor<2xf32>
  // GENERIC: "check.expect_eq"(%arg0, %arg0) {mine} : (tensor<2xf32>, tensor<2xf32>) -> ()
  check.expect_eq %x, %x {mine} : tensor<2xf32>
  // CHECK-NEXT: check.expect_eq_const %arg0, dense<[1.000000e+00, 2.000000e+00]> : tensor<2xf32>
  check.expect_eq_const %x,  // The literal is on the next line.
      dense<[1.0, 2.0]> : tensor<2xf32>
  // CHECK-NEXT: check.expect_almost_eq %arg0, %arg0, tolerance = 5.000000e-01 : tensor<2xf32>
  check.expect_almost_eq %x, %x, tolerance = 0.5 : f64 : tensor<2xf32>
  // CHECK-NEXT: check.expect_almost_eq_const %arg0, dense<1.000000e+00> : tensor<2xf32>, tolerance = 2.500000e-01
  "check.expect_almost_eq_const"(%x) {tolerance = 0.25, value = dense<1.0> : tensor<2xf32>} : (tensor<2xf32>) -> ()
  // CHECK-NEXT: check.expect_close %arg0, %arg0, max_ulp_difference = 18446744073709551615, min_ulp_difference = 1 : tensor<2xf32>, tensor<2xf32>
  check.expect_close %x, %x, max_ulp_difference = 18446744073709551615, min_ulp_difference = 1 : tensor<2xf32>, tensor<2xf32>
  // CHECK-NEXT: check.expect_serialized_eq %arg0, probe_id = "a, b : }", iter = 2 : tensor<2xf32>
  check.expect_serialized_eq %x, probe_id = "a, b : }", iter = 2 : tensor<2xf32>
  return
}

// -----

func.func @misspelled(%x: tensor<f32>) {
  // expected-error @below {{check.expect_equal is unknown: the check ops are expect_eq,}}
  check.expect_equal %x, %x : tensor<f32>
  return
}

// -----

func.func @foreign_keyword(%x: tensor<f32>) {
  // expected-error @below {{check.expect_eq must have the form `check.expect_eq %a, %b : TYPE`}}
  check.expect_eq %x, %x, tolerance = 0.1 : tensor<f32>
  return
}

// -----

func.func @integers(%x: tensor<i32>) {
  // expected-error @below {{check.expect_almost_eq is for floats and complex numbers}}
  check.expect_almost_eq %x, %x : tensor<i32>
  return
}

// -----

func.func @two_types(%x: tensor<2xf32>, %y: tensor<3xf32>) {
  // expected-error @below {{compares tensors of one type, got tensor<2xf32>, tensor<3xf32>}}
  "check.expect_eq"(%x, %y) : (tensor<2xf32>, tensor<3xf32>) -> ()
  return
}

// -----

func.func @later_lines_keep_their_numbers(%x: tensor<f32>) {
  check.expect_eq %x,
      %x
      : tensor<f32>
  // expected-error @below {{use of undeclared SSA value}}
  check.expect_eq %x, %y : tensor<f32>
  return
}
