// RUN: stablehlo-ext-opt %s --split-input-file --verify-diagnostics
// The verdicts of these cases are model-labelled.

// backend_config must be empty.
module {
  func.func @main(%a0: tensor<2xui64>) -> (tensor<2xui64>, tensor<?x?xui32>) {
    %c1 = stablehlo.constant dense<[3, 4]> : tensor<2xi32>
    // expected-error @below {{(attribute): expects an empty backend_config}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_rng_bit_generator(%a0, %c1) {rng_algorithm = #stablehlo<rng_algorithm THREE_FRY>, backend_config = "x"} : (tensor<2xui64>, tensor<2xi32>) -> (tensor<2xui64>, tensor<?x?xui32>)
    return %r#0, %r#1 : tensor<2xui64>, tensor<?x?xui32>
  }
}

// -----

// The state has 2 words going in and 3 coming out.
module {
  func.func @main(%a0: tensor<2xui64>) -> (tensor<3xui64>, tensor<?x?xui32>) {
    %c1 = stablehlo.constant dense<[3, 4]> : tensor<2xi32>
    // expected-error @below {{(C1): expects type(output_state) = type(initial_state), got initial_state: tensor<2xui64>, output_state: tensor<3xui64>}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_rng_bit_generator(%a0, %c1) {rng_algorithm = #stablehlo<rng_algorithm PHILOX>} : (tensor<2xui64>, tensor<2xi32>) -> (tensor<3xui64>, tensor<?x?xui32>)
    return %r#0, %r#1 : tensor<3xui64>, tensor<?x?xui32>
  }
}

// -----

// THREE_FRY needs exactly 2 words.
module {
  func.func @main(%a0: tensor<3xui64>) -> (tensor<3xui64>, tensor<?x?xui32>) {
    %c1 = stablehlo.constant dense<[3, 4]> : tensor<2xi32>
    // expected-error @below {{(C2): expects size(initial_state) to fit rng_algorithm: 2 for THREE_FRY, 2 or 3 for PHILOX, got initial_state: tensor<3xui64>, rng_algorithm: THREE_FRY}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_rng_bit_generator(%a0, %c1) {rng_algorithm = #stablehlo<rng_algorithm THREE_FRY>} : (tensor<3xui64>, tensor<2xi32>) -> (tensor<3xui64>, tensor<?x?xui32>)
    return %r#0, %r#1 : tensor<3xui64>, tensor<?x?xui32>
  }
}

// -----

// output_shape has 3 entries for a rank-2 output.
module {
  func.func @main(%a0: tensor<2xui64>) -> (tensor<2xui64>, tensor<?x?xui32>) {
    %c1 = stablehlo.constant dense<2> : tensor<3xi32>
    // expected-error @below {{(C3): expects shape(output) = output_shape, got output_shape: tensor<3xi32> = [2, 2, 2], output: tensor<?x?xui32>}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_rng_bit_generator(%a0, %c1) {rng_algorithm = #stablehlo<rng_algorithm THREE_FRY>} : (tensor<2xui64>, tensor<3xi32>) -> (tensor<2xui64>, tensor<?x?xui32>)
    return %r#0, %r#1 : tensor<2xui64>, tensor<?x?xui32>
  }
}

// -----

// output_shape is [3, 4] and the output is 3x5.
module {
  func.func @main(%a0: tensor<2xui64>) -> (tensor<2xui64>, tensor<3x5xui32>) {
    %c1 = stablehlo.constant dense<[3, 4]> : tensor<2xi32>
    // expected-error @below {{(C3): expects shape(output) = output_shape, got output_shape: tensor<2xi32> = [3, 4], output: tensor<3x5xui32>}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_rng_bit_generator(%a0, %c1) {rng_algorithm = #stablehlo<rng_algorithm THREE_FRY>} : (tensor<2xui64>, tensor<2xi32>) -> (tensor<2xui64>, tensor<3x5xui32>)
    return %r#0, %r#1 : tensor<2xui64>, tensor<3x5xui32>
  }
}

// -----

// rng_algorithm is absent.
module {
  func.func @main(%a0: tensor<2xui64>) -> (tensor<2xui64>, tensor<?x?xui32>) {
    %c1 = stablehlo.constant dense<[3, 4]> : tensor<2xi32>
    // expected-error @below {{(I1): expects rng_algorithm to be the enum DEFAULT, THREE_FRY or PHILOX, got rng_algorithm: missing or invalid}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_rng_bit_generator(%a0, %c1) : (tensor<2xui64>, tensor<2xi32>) -> (tensor<2xui64>, tensor<?x?xui32>)
    return %r#0, %r#1 : tensor<2xui64>, tensor<?x?xui32>
  }
}

// -----

// rng_algorithm is a string and not the enum.
module {
  func.func @main(%a0: tensor<2xui64>) -> (tensor<2xui64>, tensor<?x?xui32>) {
    %c1 = stablehlo.constant dense<[3, 4]> : tensor<2xi32>
    // expected-error @below {{(I1): expects rng_algorithm to be the enum DEFAULT, THREE_FRY or PHILOX, got rng_algorithm: "PHILOX"}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_rng_bit_generator(%a0, %c1) {rng_algorithm = "PHILOX"} : (tensor<2xui64>, tensor<2xi32>) -> (tensor<2xui64>, tensor<?x?xui32>)
    return %r#0, %r#1 : tensor<2xui64>, tensor<?x?xui32>
  }
}

// -----

// The state is f32 (output_state must follow it, so the input is blamed first).
module {
  func.func @main(%a0: tensor<2xf32>) -> (tensor<2xf32>, tensor<?x?xui32>) {
    %c1 = stablehlo.constant dense<[3, 4]> : tensor<2xi32>
    // expected-error @below {{(I2): expects initial_state to be a 1-d tensor of ui64 type, got tensor<2xf32>}}
    // expected-error @below {{(O1): expects output_state to be a 1-d tensor of ui64 type, got tensor<2xf32>}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_rng_bit_generator(%a0, %c1) {rng_algorithm = #stablehlo<rng_algorithm THREE_FRY>} : (tensor<2xf32>, tensor<2xi32>) -> (tensor<2xf32>, tensor<?x?xui32>)
    return %r#0, %r#1 : tensor<2xf32>, tensor<?x?xui32>
  }
}

// -----

// The state is a token.
module {
  func.func @main(%a0: !stablehlo.token) -> (tensor<2xui64>, tensor<?x?xui32>) {
    %c1 = stablehlo.constant dense<[3, 4]> : tensor<2xi32>
    // expected-error @below {{(I2): expects initial_state to be a 1-d tensor of ui64 type, got !stablehlo.token}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_rng_bit_generator(%a0, %c1) {rng_algorithm = #stablehlo<rng_algorithm THREE_FRY>} : (!stablehlo.token, tensor<2xi32>) -> (tensor<2xui64>, tensor<?x?xui32>)
    return %r#0, %r#1 : tensor<2xui64>, tensor<?x?xui32>
  }
}

// -----

// The state is ui32 (output_state must follow it, so the input is blamed first).
module {
  func.func @main(%a0: tensor<4xui32>) -> (tensor<4xui32>, tensor<?x?xui32>) {
    %c1 = stablehlo.constant dense<[3, 4]> : tensor<2xi32>
    // expected-error @below {{(I2): expects initial_state to be a 1-d tensor of ui64 type, got tensor<4xui32>}}
    // expected-error @below {{(O1): expects output_state to be a 1-d tensor of ui64 type, got tensor<4xui32>}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_rng_bit_generator(%a0, %c1) {rng_algorithm = #stablehlo<rng_algorithm DEFAULT>} : (tensor<4xui32>, tensor<2xi32>) -> (tensor<4xui32>, tensor<?x?xui32>)
    return %r#0, %r#1 : tensor<4xui32>, tensor<?x?xui32>
  }
}

// -----

// output_shape is floating point.
module {
  func.func @main(%a0: tensor<2xui64>) -> (tensor<2xui64>, tensor<?x?xui32>) {
    %c1 = stablehlo.constant dense<3.0> : tensor<2xf32>
    // expected-error @below {{(I3): expects output_shape to be a 1-d tensor of integer type, got tensor<2xf32>}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_rng_bit_generator(%a0, %c1) {rng_algorithm = #stablehlo<rng_algorithm THREE_FRY>} : (tensor<2xui64>, tensor<2xf32>) -> (tensor<2xui64>, tensor<?x?xui32>)
    return %r#0, %r#1 : tensor<2xui64>, tensor<?x?xui32>
  }
}

// -----

// output_shape has rank 2.
module {
  func.func @main(%a0: tensor<2xui64>) -> (tensor<2xui64>, tensor<?x?xui32>) {
    %c1 = stablehlo.constant dense<[[3, 4]]> : tensor<1x2xi32>
    // expected-error @below {{(I3): expects output_shape to be a 1-d tensor of integer type, got tensor<1x2xi32>}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_rng_bit_generator(%a0, %c1) {rng_algorithm = #stablehlo<rng_algorithm THREE_FRY>} : (tensor<2xui64>, tensor<1x2xi32>) -> (tensor<2xui64>, tensor<?x?xui32>)
    return %r#0, %r#1 : tensor<2xui64>, tensor<?x?xui32>
  }
}

// -----

// output_state is a token.
module {
  func.func @main(%a0: tensor<2xui64>) -> (!stablehlo.token, tensor<?x?xui32>) {
    %c1 = stablehlo.constant dense<[3, 4]> : tensor<2xi32>
    // expected-error @below {{(O1): expects output_state to be a 1-d tensor of ui64 type, got !stablehlo.token}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_rng_bit_generator(%a0, %c1) {rng_algorithm = #stablehlo<rng_algorithm THREE_FRY>} : (tensor<2xui64>, tensor<2xi32>) -> (!stablehlo.token, tensor<?x?xui32>)
    return %r#0, %r#1 : !stablehlo.token, tensor<?x?xui32>
  }
}

// -----

// The output is boolean, which the spec does not count as integer.
module {
  func.func @main(%a0: tensor<2xui64>) -> (tensor<2xui64>, tensor<?x?xi1>) {
    %c1 = stablehlo.constant dense<[3, 4]> : tensor<2xi32>
    // expected-error @below {{(O2): expects output to be a tensor of integer or floating-point type, got tensor<?x?xi1>}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_rng_bit_generator(%a0, %c1) {rng_algorithm = #stablehlo<rng_algorithm THREE_FRY>} : (tensor<2xui64>, tensor<2xi32>) -> (tensor<2xui64>, tensor<?x?xi1>)
    return %r#0, %r#1 : tensor<2xui64>, tensor<?x?xi1>
  }
}

// -----

// output_shape is missing.
module {
  func.func @main(%a0: tensor<2xui64>) -> (tensor<2xui64>, tensor<?x?xui32>) {
    // expected-error @below {{(arity): expects 2 operands (initial_state, output_shape), got 1}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_rng_bit_generator(%a0) {rng_algorithm = #stablehlo<rng_algorithm THREE_FRY>} : (tensor<2xui64>) -> (tensor<2xui64>, tensor<?x?xui32>)
    return %r#0, %r#1 : tensor<2xui64>, tensor<?x?xui32>
  }
}

// -----

// output_state is missing.
module {
  func.func @main(%a0: tensor<2xui64>) -> (tensor<?x?xui32>) {
    %c1 = stablehlo.constant dense<[3, 4]> : tensor<2xi32>
    // expected-error @below {{(arity): expects 2 results (output_state, output), got 1}}
    %r:1 = stablehlo.custom_call @stablehlo.dynamic_rng_bit_generator(%a0, %c1) {rng_algorithm = #stablehlo<rng_algorithm THREE_FRY>} : (tensor<2xui64>, tensor<2xi32>) -> (tensor<?x?xui32>)
    return %r#0 : tensor<?x?xui32>
  }
}

// -----

// seed is not an attribute of this op.
module {
  func.func @main(%a0: tensor<2xui64>) -> (tensor<2xui64>, tensor<?x?xui32>) {
    %c1 = stablehlo.constant dense<[3, 4]> : tensor<2xi32>
    // expected-error @below {{(attribute): expects no attribute named seed}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_rng_bit_generator(%a0, %c1) {rng_algorithm = #stablehlo<rng_algorithm THREE_FRY>, seed = 1} : (tensor<2xui64>, tensor<2xi32>) -> (tensor<2xui64>, tensor<?x?xui32>)
    return %r#0, %r#1 : tensor<2xui64>, tensor<?x?xui32>
  }
}
