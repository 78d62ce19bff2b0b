// RUN: stablehlo-translate --interpret --split-input-file --verify-diagnostics %s --probe-output-dir=%t
// RUN: FileCheck %s --check-prefix=INDEX < %t/index.csv
// RUN: not stablehlo-translate --interpret --split-input-file --engine=xla %s 2>&1 | FileCheck %s --check-prefix=XLA

// XLA: cannot run interpreter.run_parallel
func.func @replica(%x: tensor<ui32>) -> tensor<ui32> {
  %id = stablehlo.replica_id : tensor<ui32>
  return %id : tensor<ui32>
}
func.func @main() {
  %zero = stablehlo.constant dense<0> : tensor<ui32>
  %ids:2 = "interpreter.run_parallel"(%zero, %zero) {programs = [[@replica], [@replica]]}
      : (tensor<ui32>, tensor<ui32>) -> (tensor<ui32>, tensor<ui32>)
  check.expect_eq_const %ids#1, dense<1> : tensor<ui32>
  // expected-error @below {{got 0, expected 1}}
  check.expect_eq %ids#0, %ids#1 : tensor<ui32>
  return
}

// -----

// XLA: inside stablehlo.while, only the interpreter can run a check or a probe, not xla
// INDEX: step,tensor<i32>,{{.*}}probe1.npy
// INDEX: step,tensor<i32>,{{.*}}probe3.npy
func.func @main() {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %three = stablehlo.constant dense<3> : tensor<i32>
  %unused = stablehlo.while(%i = %zero) : tensor<i32>
  cond {
    %more = stablehlo.compare LT, %i, %three : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %square = stablehlo.multiply %i, %i : tensor<i32>
    // expected-error @below {{got 4, expected 2}}
    check.expect_eq %square, %i : tensor<i32>
    %seen = interpreter.probe %i, probe_id = "step" : tensor<i32>
    %next = stablehlo.add %seen, %one : tensor<i32>
    stablehlo.return %next : tensor<i32>
  }
  check.expect_serialized_eq %one, probe_id = "step", iter = 1 : tensor<i32>
  // expected-error @below {{got 0, expected 1}}
  check.expect_serialized_eq %one, probe_id = "step" : tensor<i32>
  // expected-error @below {{the probe "step" has run 3 times, and so has no iteration 3}}
  check.expect_serialized_eq %three, probe_id = "step", iter = 3 : tensor<i32>
  "stablehlo.case"(%zero) ({
    stablehlo.return
  }, {
    check.expect_eq %zero, %one : tensor<i32>
    stablehlo.return
  }) : (tensor<i32>) -> ()
  return
}

// -----

func.func @main() {
  %no = stablehlo.constant dense<false> : tensor<i1>
  %y = "stablehlo.if"(%no) ({
    check.expect_eq_const %no, dense<true> : tensor<i1>
    stablehlo.return %no : tensor<i1>
  }, {
    %yes = stablehlo.not %no : tensor<i1>
    // expected-error @below {{got true, expected false}}
    check.expect_eq %yes, %no : tensor<i1>
    stablehlo.return %yes : tensor<i1>
  }) : (tensor<i1>) -> tensor<i1>
  check.expect_eq_const %y, dense<true> : tensor<i1>
  return
}

// -----

func.func @main() {
  %x = stablehlo.constant dense<1> : tensor<2xi32>
  %y = "stablehlo.map"(%x) ({
  ^bb0(%a: tensor<i32>):
    // expected-error @below {{no check or probe can run inside stablehlo.map}}
    check.expect_eq %a, %a : tensor<i32>
    stablehlo.return %a : tensor<i32>
  }) {dimensions = array<i64: 0>} : (tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @main() {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %half = stablehlo.constant dense<-1.5> : tensor<f32>
  %sine = stablehlo.sine %half : tensor<f32>
  %floor = stablehlo.floor %sine : tensor<f32>
  %below = stablehlo.convert %floor : (tensor<f32>) -> tensor<i32>
  "stablehlo.case"(%below) ({
    check.expect_eq %zero, %below : tensor<i32>
    stablehlo.return
  }, {
    %is_negative = stablehlo.compare LT, %below, %zero : (tensor<i32>, tensor<i32>) -> tensor<i1>
    "stablehlo.if"(%is_negative) ({
      // expected-error @below {{got -1, expected 0}}
      check.expect_eq %below, %zero : tensor<i32>
      stablehlo.return
    }, {
      check.expect_eq %below, %zero : tensor<i32>
      stablehlo.return
    }) : (tensor<i1>) -> ()
    stablehlo.return
  }) : (tensor<i32>) -> ()
  return
}
