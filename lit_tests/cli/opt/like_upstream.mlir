// RUN: stablehlo-opt %s --split-input-file --verify-diagnostics
// RUN: stablehlo-opt %s --split-input-file --like-upstream --allow-unregistered-dialect | FileCheck %s
// RUN: not stablehlo-opt %s --split-input-file --like-upstream 2>&1 | FileCheck %s --check-prefix=STRICT

// CHECK: @absent
func.func @undefined_callee() {
  // expected-error @below {{@absent is not defined}}
  stablehlo.custom_call @kernel() {called_computations = [@absent]} : () -> ()
  return
}

// -----

// CHECK: "sdy.mesh"()
// expected-error @below {{'sdy.mesh' op requires attribute 'mesh'}}
"sdy.mesh"() {sym_name = "mesh"} : () -> ()

// -----

// STRICT: attribute created with unregistered dialect
func.func @vendor() attributes {acme.mode = #acme.mode<fast>} {
  return
}

// -----

// MLIR's number for a dynamic size leaves the size open.
func.func @open_size() -> tensor<?x4xf32> {
  %shape = stablehlo.constant dense<[-9223372036854775808, 4]> : tensor<2xi64>
  %y = stablehlo.custom_call @kernel(%shape) {indices_of_shape_operands = dense<0> : tensor<1xi64>}
      : (tensor<2xi64>) -> tensor<?x4xf32>
  return %y : tensor<?x4xf32>
}
