// RUN: stablehlo-ext-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{kernel (attribute): in called_computations, @absent is not defined}}
stablehlo.custom_call @kernel() {called_computations = [@absent]} : () -> ()

// -----

func.func private @declared()
// expected-error @below {{@declared is only declared}}
stablehlo.custom_call @kernel() {called_computations = [@declared]} : () -> ()

// -----

module @inner {}
// expected-error @below {{@inner is a builtin.module, not a function}}
stablehlo.custom_call @kernel() {called_computations = [@inner]} : () -> ()

// -----

func.func @outer() {
  // expected-error @below {{@inner is recursive}}
  stablehlo.custom_call @kernel() {called_computations = [@inner]} : () -> ()
  return
}
func.func @inner() {
  call @outer() : () -> ()
  return
}

// -----

func.func @main(%shape: tensor<2xi32>, %real: tensor<1xf32>) {
  // expected-error @below {{to name some of 1 operands, got [3]}}
  %0 = stablehlo.custom_call @kernel(%shape) {indices_of_shape_operands = dense<3> : tensor<1xi64>} : (tensor<2xi32>) -> tensor<?x?xf32>
  // expected-error @below {{to be a dense vector of i64}}
  %1 = stablehlo.custom_call @kernel(%shape) {indices_of_shape_operands = [0]} : (tensor<2xi32>) -> tensor<?x?xf32>
  // expected-error @below {{one shape for each of 2 results, got 1}}
  %2:2 = stablehlo.custom_call @kernel(%shape) {indices_of_shape_operands = dense<0> : tensor<1xi64>} : (tensor<2xi32>) -> (tensor<?x?xf32>, tensor<f32>)
  // expected-error @below {{an entry for each dimension of tensor<?xf32>}}
  %3 = stablehlo.custom_call @kernel(%shape) {indices_of_shape_operands = dense<0> : tensor<1xi64>} : (tensor<2xi32>) -> tensor<?xf32>
  // expected-error @below {{shape 0 to be a 1-d tensor of integer type}}
  %4 = stablehlo.custom_call @kernel(%real) {indices_of_shape_operands = dense<0> : tensor<1xi64>} : (tensor<1xf32>) -> tensor<?xf32>
  return
}

// -----

// expected-error @below {{is not UTF-8}}
stablehlo.custom_call @kernel() {called_computations = [@"\FF"]} : () -> ()
