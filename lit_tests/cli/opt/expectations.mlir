// RUN: stablehlo-opt %s -split-input-file -verify-diagnostics -stablehlo-refine-shapes | FileCheck %s

// The parser, with a note.
func.func @main() {
  // expected-note @+1 {{previously defined here}}
  %a = stablehlo.constant dense<1> : tensor<i32>
  %a = stablehlo.constant dense<2> : tensor<i32>
  // expected-error @-1 {{redefinition of SSA value}}
  return
}

// -----

// MLIR's verifier.
func.func @main(%x: tensor<f32>) -> tensor<i32> {
  return %x : tensor<f32>
  // expected-error-re @above {{type of return operand {{[[:digit:]]+}} ('tensor<f{{32|64}}>')}}
}

// -----

// A pass.
module { // expected-error {{must have no more than one function or a `main` function}}
  func.func @f() { return }
  func.func @g() { return }
}

// -----

// An adaptor.
func.func @main(%x: tensor<4xf32>, %k: tensor<i32>) {
  // expected-error @below {{(C2)}}
  // expected-warning @below {{mhlo.sharding}}
  %r:2 = stablehlo.custom_call @stablehlo.dynamic_top_k(%x, %k) {mhlo.sharding = ""} : (tensor<4xf32>, tensor<i32>) -> (tensor<?xf16>, tensor<?xi32>)
  return
}

// -----

// CHECK: @still_printed
func.func @still_printed() { return }
