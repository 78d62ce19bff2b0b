// RUN: stablehlo-ext-opt %s --split-input-file --verify-diagnostics
// The verdicts of these cases are model-labelled.

// The constant shape is within the bound.
module {
  func.func @main(%a0: tensor<2xui64>) -> (tensor<2xui64>, tensor<?x4xui32, #stablehlo.bounds<8, ?>>) {
    %c1 = stablehlo.constant dense<[3, 4]> : tensor<2xi32>
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_rng_bit_generator(%a0, %c1) {rng_algorithm = #stablehlo<rng_algorithm THREE_FRY>} : (tensor<2xui64>, tensor<2xi32>) -> (tensor<2xui64>, tensor<?x4xui32, #stablehlo.bounds<8, ?>>)
    return %r#0, %r#1 : tensor<2xui64>, tensor<?x4xui32, #stablehlo.bounds<8, ?>>
  }
}

// -----

// The state size of DEFAULT is left to the implementation.
module {
  func.func @main(%a0: tensor<5xui64>) -> (tensor<5xui64>, tensor<?x?xui32>) {
    %c1 = stablehlo.constant dense<[3, 4]> : tensor<2xi32>
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_rng_bit_generator(%a0, %c1) {rng_algorithm = #stablehlo<rng_algorithm DEFAULT>} : (tensor<5xui64>, tensor<2xi32>) -> (tensor<5xui64>, tensor<?x?xui32>)
    return %r#0, %r#1 : tensor<5xui64>, tensor<?x?xui32>
  }
}

// -----

// JAX builds the op with these default values present.
module {
  func.func @main(%a0: tensor<2xui64>) -> (tensor<2xui64>, tensor<?x?xui32>) {
    %c1 = stablehlo.constant dense<[3, 4]> : tensor<2xi32>
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_rng_bit_generator(%a0, %c1) {rng_algorithm = #stablehlo<rng_algorithm THREE_FRY>, api_version = 2 : i32, backend_config = "", has_side_effect = false, called_computations = []} : (tensor<2xui64>, tensor<2xi32>) -> (tensor<2xui64>, tensor<?x?xui32>)
    return %r#0, %r#1 : tensor<2xui64>, tensor<?x?xui32>
  }
}

// -----

// A dynamic output_state is compatible with the state.
module {
  func.func @main(%a0: tensor<2xui64>) -> (tensor<?xui64>, tensor<?x?xui32>) {
    %c1 = stablehlo.constant dense<[3, 4]> : tensor<2xi32>
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_rng_bit_generator(%a0, %c1) {rng_algorithm = #stablehlo<rng_algorithm THREE_FRY>} : (tensor<2xui64>, tensor<2xi32>) -> (tensor<?xui64>, tensor<?x?xui32>)
    return %r#0, %r#1 : tensor<?xui64>, tensor<?x?xui32>
  }
}

// -----

// The output may be floating point.
module {
  func.func @main(%a0: tensor<2xui64>) -> (tensor<2xui64>, tensor<?x?xf32>) {
    %c1 = stablehlo.constant dense<[3, 4]> : tensor<2xi32>
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_rng_bit_generator(%a0, %c1) {rng_algorithm = #stablehlo<rng_algorithm THREE_FRY>} : (tensor<2xui64>, tensor<2xi32>) -> (tensor<2xui64>, tensor<?x?xf32>)
    return %r#0, %r#1 : tensor<2xui64>, tensor<?x?xf32>
  }
}

// -----

// JAX adds frontend attributes under set_xla_metadata.
module {
  func.func @main(%a0: tensor<2xui64>) -> (tensor<2xui64>, tensor<?x?xui32>) {
    %c1 = stablehlo.constant dense<[3, 4]> : tensor<2xi32>
    // expected-warning @below {{(attribute): XLA's refiner skips an op with mhlo.frontend_attributes, so JAX cannot call this module}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_rng_bit_generator(%a0, %c1) {rng_algorithm = #stablehlo<rng_algorithm THREE_FRY>, mhlo.frontend_attributes = {tag = "x"}} : (tensor<2xui64>, tensor<2xi32>) -> (tensor<2xui64>, tensor<?x?xui32>)
    return %r#0, %r#1 : tensor<2xui64>, tensor<?x?xui32>
  }
}

// -----

// PHILOX takes two state words.
module {
  func.func @main(%a0: tensor<2xui64>) -> (tensor<2xui64>, tensor<3x4xui64>) {
    %c1 = stablehlo.constant dense<[3, 4]> : tensor<2xi32>
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_rng_bit_generator(%a0, %c1) {rng_algorithm = #stablehlo<rng_algorithm PHILOX>} : (tensor<2xui64>, tensor<2xi32>) -> (tensor<2xui64>, tensor<3x4xui64>)
    return %r#0, %r#1 : tensor<2xui64>, tensor<3x4xui64>
  }
}

// -----

// output_shape need not be a constant.
module {
  func.func @main(%a0: tensor<2xui64>, %a1: tensor<2xi32>) -> (tensor<2xui64>, tensor<?x?xui32>) {
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_rng_bit_generator(%a0, %a1) {rng_algorithm = #stablehlo<rng_algorithm THREE_FRY>} : (tensor<2xui64>, tensor<2xi32>) -> (tensor<2xui64>, tensor<?x?xui32>)
    return %r#0, %r#1 : tensor<2xui64>, tensor<?x?xui32>
  }
}

// -----

// THREE_FRY takes two state words.
module {
  func.func @main(%a0: tensor<2xui64>) -> (tensor<2xui64>, tensor<?x?xui32>) {
    %c1 = stablehlo.constant dense<[3, 4]> : tensor<2xi32>
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_rng_bit_generator(%a0, %c1) {rng_algorithm = #stablehlo<rng_algorithm THREE_FRY>, api_version = 2 : i32} : (tensor<2xui64>, tensor<2xi32>) -> (tensor<2xui64>, tensor<?x?xui32>)
    return %r#0, %r#1 : tensor<2xui64>, tensor<?x?xui32>
  }
}

// -----

// XLA's contract does not ask for a ranked output.
module {
  func.func @main(%a0: tensor<2xui64>) -> (tensor<2xui64>, tensor<*xui32>) {
    %c1 = stablehlo.constant dense<[3, 4]> : tensor<2xi32>
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_rng_bit_generator(%a0, %c1) {rng_algorithm = #stablehlo<rng_algorithm THREE_FRY>} : (tensor<2xui64>, tensor<2xi32>) -> (tensor<2xui64>, tensor<*xui32>)
    return %r#0, %r#1 : tensor<2xui64>, tensor<*xui32>
  }
}

// -----

// A size of 0 is a shape like any other.
module {
  func.func @main(%a0: tensor<2xui64>) -> (tensor<2xui64>, tensor<0x4xui32>) {
    %c1 = stablehlo.constant dense<[0, 4]> : tensor<2xi64>
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_rng_bit_generator(%a0, %c1) {rng_algorithm = #stablehlo<rng_algorithm THREE_FRY>} : (tensor<2xui64>, tensor<2xi64>) -> (tensor<2xui64>, tensor<0x4xui32>)
    return %r#0, %r#1 : tensor<2xui64>, tensor<0x4xui32>
  }
}
