// RUN: stablehlo-ext-opt %s --split-input-file --verify-diagnostics
// The verdicts of these cases are model-labelled.

// aggregate_to_topk is no boolean.
module {
  func.func private @cmp(%p0: tensor<f32>, %p1: tensor<f32>, %p2: tensor<i32>, %p3: tensor<i32>) -> (tensor<i1>) {
    %v0 = stablehlo.compare GT, %p0, %p1 : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %v0 : tensor<i1>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<4x6xi32>, %a2: tensor<f32>, %a3: tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    %c4 = stablehlo.constant dense<2> : tensor<i32>
    // expected-error @below {{(attribute): expects aggregate_to_topk to be a boolean in the backend_config, if present, got aggregate_to_topk: True, backend_config: {'aggregate_to_topk': 'yes', 'recall_target': np.float32(0.95), 'reduction_dim': 1, 'reduction_input_size_override': -1}}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_approx_top_k(%a0, %a1, %a2, %a3, %c4) {called_computations = [@cmp], mhlo.backend_config = {aggregate_to_topk = "yes", recall_target = 0.95 : f32, reduction_dim = 1 : i64, reduction_input_size_override = -1 : i64}} : (tensor<4x6xf32>, tensor<4x6xi32>, tensor<f32>, tensor<i32>, tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}

// -----

// XLA's contract says 2 and JAX emits 1; 3 is neither.
module {
  func.func private @cmp(%p0: tensor<f32>, %p1: tensor<f32>, %p2: tensor<i32>, %p3: tensor<i32>) -> (tensor<i1>) {
    %v0 = stablehlo.compare GT, %p0, %p1 : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %v0 : tensor<i1>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<4x6xi32>, %a2: tensor<f32>, %a3: tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    %c4 = stablehlo.constant dense<2> : tensor<i32>
    // expected-error @below {{(attribute): expects api_version 1 or 2, got 3}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_approx_top_k(%a0, %a1, %a2, %a3, %c4) {called_computations = [@cmp], mhlo.backend_config = {aggregate_to_topk = true, recall_target = 0.95 : f32, reduction_dim = 1 : i64, reduction_input_size_override = -1 : i64}, api_version = 3 : i32} : (tensor<4x6xf32>, tensor<4x6xi32>, tensor<f32>, tensor<i32>, tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}

// -----

// A dimension that is not reduced changes from 4 to 5.
module {
  func.func private @cmp(%p0: tensor<f32>, %p1: tensor<f32>, %p2: tensor<i32>, %p3: tensor<i32>) -> (tensor<i1>) {
    %v0 = stablehlo.compare GT, %p0, %p1 : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %v0 : tensor<i1>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<4x6xi32>, %a2: tensor<f32>, %a3: tensor<i32>) -> (tensor<5x?xf32>, tensor<5x?xi32>) {
    %c4 = stablehlo.constant dense<2> : tensor<i32>
    // expected-error @below {{(C10): expects shape(outputs) = shape(inputs), except along reduction_dim, got inputs: (tensor<4x6xf32>, tensor<4x6xi32>), outputs: (tensor<5x?xf32>, tensor<5x?xi32>), reduction_dim: 1}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_approx_top_k(%a0, %a1, %a2, %a3, %c4) {called_computations = [@cmp], mhlo.backend_config = {aggregate_to_topk = true, recall_target = 0.95 : f32, reduction_dim = 1 : i64, reduction_input_size_override = -1 : i64}} : (tensor<4x6xf32>, tensor<4x6xi32>, tensor<f32>, tensor<i32>, tensor<i32>) -> (tensor<5x?xf32>, tensor<5x?xi32>)
    return %r#0, %r#1 : tensor<5x?xf32>, tensor<5x?xi32>
  }
}

// -----

// The outputs have rank 3 for rank-2 inputs.
module {
  func.func private @cmp(%p0: tensor<f32>, %p1: tensor<f32>, %p2: tensor<i32>, %p3: tensor<i32>) -> (tensor<i1>) {
    %v0 = stablehlo.compare GT, %p0, %p1 : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %v0 : tensor<i1>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<4x6xi32>, %a2: tensor<f32>, %a3: tensor<i32>) -> (tensor<4x?x1xf32>, tensor<4x?x1xi32>) {
    %c4 = stablehlo.constant dense<2> : tensor<i32>
    // expected-error @below {{(C10): expects shape(outputs) = shape(inputs), except along reduction_dim, got inputs: (tensor<4x6xf32>, tensor<4x6xi32>), outputs: (tensor<4x?x1xf32>, tensor<4x?x1xi32>), reduction_dim: 1}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_approx_top_k(%a0, %a1, %a2, %a3, %c4) {called_computations = [@cmp], mhlo.backend_config = {aggregate_to_topk = true, recall_target = 0.95 : f32, reduction_dim = 1 : i64, reduction_input_size_override = -1 : i64}} : (tensor<4x6xf32>, tensor<4x6xi32>, tensor<f32>, tensor<i32>, tensor<i32>) -> (tensor<4x?x1xf32>, tensor<4x?x1xi32>)
    return %r#0, %r#1 : tensor<4x?x1xf32>, tensor<4x?x1xi32>
  }
}

// -----

// top_k is in mhlo.backend_config.
module {
  func.func private @cmp(%p0: tensor<f32>, %p1: tensor<f32>, %p2: tensor<i32>, %p3: tensor<i32>) -> (tensor<i1>) {
    %v0 = stablehlo.compare GT, %p0, %p1 : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %v0 : tensor<i1>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<4x6xi32>, %a2: tensor<f32>, %a3: tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    %c4 = stablehlo.constant dense<2> : tensor<i32>
    // expected-error @below {{(C1): expects no top_k in the backend_config, got backend_config: {'aggregate_to_topk': True, 'recall_target': np.float32(0.95), 'reduction_dim': 1, 'reduction_input_size_override': -1, 'top_k': 2}}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_approx_top_k(%a0, %a1, %a2, %a3, %c4) {called_computations = [@cmp], mhlo.backend_config = {aggregate_to_topk = true, recall_target = 0.95 : f32, reduction_dim = 1 : i64, reduction_input_size_override = -1 : i64, top_k = 2 : i64}} : (tensor<4x6xf32>, tensor<4x6xi32>, tensor<f32>, tensor<i32>, tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}

// -----

// reduction_dim is i32 and not i64.
module {
  func.func private @cmp(%p0: tensor<f32>, %p1: tensor<f32>, %p2: tensor<i32>, %p3: tensor<i32>) -> (tensor<i1>) {
    %v0 = stablehlo.compare GT, %p0, %p1 : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %v0 : tensor<i1>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<4x6xi32>, %a2: tensor<f32>, %a3: tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    %c4 = stablehlo.constant dense<2> : tensor<i32>
    // expected-error @below {{(C2): expects an i64 named reduction_dim in the backend_config, got reduction_dim: missing or invalid, backend_config: {'aggregate_to_topk': True, 'recall_target': np.float32(0.95), 'reduction_dim': np.int32(1), 'reduction_input_size_override': -1}}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_approx_top_k(%a0, %a1, %a2, %a3, %c4) {called_computations = [@cmp], mhlo.backend_config = {aggregate_to_topk = true, recall_target = 0.95 : f32, reduction_dim = 1 : i32, reduction_input_size_override = -1 : i64}} : (tensor<4x6xf32>, tensor<4x6xi32>, tensor<f32>, tensor<i32>, tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}

// -----

// mhlo.backend_config is absent.
module {
  func.func private @cmp(%p0: tensor<f32>, %p1: tensor<f32>, %p2: tensor<i32>, %p3: tensor<i32>) -> (tensor<i1>) {
    %v0 = stablehlo.compare GT, %p0, %p1 : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %v0 : tensor<i1>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<4x6xi32>, %a2: tensor<f32>, %a3: tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    %c4 = stablehlo.constant dense<2> : tensor<i32>
    // expected-error @below {{(C2): expects an i64 named reduction_dim in the backend_config, got reduction_dim: missing or invalid, backend_config: b''}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_approx_top_k(%a0, %a1, %a2, %a3, %c4) {called_computations = [@cmp]} : (tensor<4x6xf32>, tensor<4x6xi32>, tensor<f32>, tensor<i32>, tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}

// -----

// reduction_dim is absent.
module {
  func.func private @cmp(%p0: tensor<f32>, %p1: tensor<f32>, %p2: tensor<i32>, %p3: tensor<i32>) -> (tensor<i1>) {
    %v0 = stablehlo.compare GT, %p0, %p1 : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %v0 : tensor<i1>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<4x6xi32>, %a2: tensor<f32>, %a3: tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    %c4 = stablehlo.constant dense<2> : tensor<i32>
    // expected-error @below {{(C2): expects an i64 named reduction_dim in the backend_config, got reduction_dim: missing or invalid, backend_config: {'aggregate_to_topk': True, 'recall_target': np.float32(0.95), 'reduction_input_size_override': -1}}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_approx_top_k(%a0, %a1, %a2, %a3, %c4) {called_computations = [@cmp], mhlo.backend_config = {aggregate_to_topk = true, recall_target = 0.95 : f32, reduction_input_size_override = -1 : i64}} : (tensor<4x6xf32>, tensor<4x6xi32>, tensor<f32>, tensor<i32>, tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}

// -----

// Two inputs have one output.
module {
  func.func private @cmp(%p0: tensor<f32>, %p1: tensor<f32>, %p2: tensor<i32>, %p3: tensor<i32>) -> (tensor<i1>) {
    %v0 = stablehlo.compare GT, %p0, %p1 : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %v0 : tensor<i1>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<4x6xi32>, %a2: tensor<f32>, %a3: tensor<i32>) -> (tensor<4x?xf32>) {
    %c4 = stablehlo.constant dense<2> : tensor<i32>
    // expected-error @below {{(C3): expects size(inputs) = size(initial_values) = size(outputs), got inputs: (tensor<4x6xf32>, tensor<4x6xi32>), initial_values: (tensor<f32>, tensor<i32>), outputs: (tensor<4x?xf32>)}}
    %r:1 = stablehlo.custom_call @stablehlo.dynamic_approx_top_k(%a0, %a1, %a2, %a3, %c4) {called_computations = [@cmp], mhlo.backend_config = {aggregate_to_topk = true, recall_target = 0.95 : f32, reduction_dim = 1 : i64, reduction_input_size_override = -1 : i64}} : (tensor<4x6xf32>, tensor<4x6xi32>, tensor<f32>, tensor<i32>, tensor<i32>) -> (tensor<4x?xf32>)
    return %r#0 : tensor<4x?xf32>
  }
}

// -----

// The inputs differ in shape.
module {
  func.func private @cmp(%p0: tensor<f32>, %p1: tensor<f32>, %p2: tensor<i32>, %p3: tensor<i32>) -> (tensor<i1>) {
    %v0 = stablehlo.compare GT, %p0, %p1 : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %v0 : tensor<i1>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<4x7xi32>, %a2: tensor<f32>, %a3: tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    %c4 = stablehlo.constant dense<2> : tensor<i32>
    // expected-error @below {{(C4): expects all inputs to be ranked, with one shape, got inputs: (tensor<4x6xf32>, tensor<4x7xi32>)}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_approx_top_k(%a0, %a1, %a2, %a3, %c4) {called_computations = [@cmp], mhlo.backend_config = {aggregate_to_topk = true, recall_target = 0.95 : f32, reduction_dim = 1 : i64, reduction_input_size_override = -1 : i64}} : (tensor<4x6xf32>, tensor<4x7xi32>, tensor<f32>, tensor<i32>, tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}

// -----

// The inputs are unranked.
module {
  func.func private @cmp(%p0: tensor<f32>, %p1: tensor<f32>, %p2: tensor<i32>, %p3: tensor<i32>) -> (tensor<i1>) {
    %v0 = stablehlo.compare GT, %p0, %p1 : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %v0 : tensor<i1>
  }
  func.func @main(%a0: tensor<*xf32>, %a1: tensor<*xi32>, %a2: tensor<f32>, %a3: tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    %c4 = stablehlo.constant dense<2> : tensor<i32>
    // expected-error @below {{(C4): expects all inputs to be ranked, with one shape, got inputs: (tensor<*xf32>, tensor<*xi32>)}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_approx_top_k(%a0, %a1, %a2, %a3, %c4) {called_computations = [@cmp], mhlo.backend_config = {aggregate_to_topk = true, recall_target = 0.95 : f32, reduction_dim = 1 : i64, reduction_input_size_override = -1 : i64}} : (tensor<*xf32>, tensor<*xi32>, tensor<f32>, tensor<i32>, tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}

// -----

// An initial value has rank 1.
module {
  func.func private @cmp(%p0: tensor<f32>, %p1: tensor<f32>, %p2: tensor<i32>, %p3: tensor<i32>) -> (tensor<i1>) {
    %v0 = stablehlo.compare GT, %p0, %p1 : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %v0 : tensor<i1>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<4x6xi32>, %a2: tensor<1xf32>, %a3: tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    %c4 = stablehlo.constant dense<2> : tensor<i32>
    // expected-error @below {{(C5): expects all initial_values to have rank 0, got initial_values: (tensor<1xf32>, tensor<i32>)}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_approx_top_k(%a0, %a1, %a2, %a3, %c4) {called_computations = [@cmp], mhlo.backend_config = {aggregate_to_topk = true, recall_target = 0.95 : f32, reduction_dim = 1 : i64, reduction_input_size_override = -1 : i64}} : (tensor<4x6xf32>, tensor<4x6xi32>, tensor<1xf32>, tensor<i32>, tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}

// -----

// An initial value is f16 for an f32 input.
module {
  func.func private @cmp(%p0: tensor<f32>, %p1: tensor<f32>, %p2: tensor<i32>, %p3: tensor<i32>) -> (tensor<i1>) {
    %v0 = stablehlo.compare GT, %p0, %p1 : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %v0 : tensor<i1>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<4x6xi32>, %a2: tensor<f16>, %a3: tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    %c4 = stablehlo.constant dense<2> : tensor<i32>
    // expected-error @below {{(C6): expects element_type(initial_values[i]) = element_type(inputs[i]), got inputs: (tensor<4x6xf32>, tensor<4x6xi32>), initial_values: (tensor<f16>, tensor<i32>)}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_approx_top_k(%a0, %a1, %a2, %a3, %c4) {called_computations = [@cmp], mhlo.backend_config = {aggregate_to_topk = true, recall_target = 0.95 : f32, reduction_dim = 1 : i64, reduction_input_size_override = -1 : i64}} : (tensor<4x6xf32>, tensor<4x6xi32>, tensor<f16>, tensor<i32>, tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}

// -----

// The outputs differ in shape.
module {
  func.func private @cmp(%p0: tensor<f32>, %p1: tensor<f32>, %p2: tensor<i32>, %p3: tensor<i32>) -> (tensor<i1>) {
    %v0 = stablehlo.compare GT, %p0, %p1 : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %v0 : tensor<i1>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<4x6xi32>, %a2: tensor<f32>, %a3: tensor<i32>) -> (tensor<4x2xf32>, tensor<4x3xi32>) {
    %c4 = stablehlo.constant dense<2> : tensor<i32>
    // expected-error @below {{(C7): expects all outputs to be ranked, with one shape, got outputs: (tensor<4x2xf32>, tensor<4x3xi32>)}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_approx_top_k(%a0, %a1, %a2, %a3, %c4) {called_computations = [@cmp], mhlo.backend_config = {aggregate_to_topk = true, recall_target = 0.95 : f32, reduction_dim = 1 : i64, reduction_input_size_override = -1 : i64}} : (tensor<4x6xf32>, tensor<4x6xi32>, tensor<f32>, tensor<i32>, tensor<i32>) -> (tensor<4x2xf32>, tensor<4x3xi32>)
    return %r#0, %r#1 : tensor<4x2xf32>, tensor<4x3xi32>
  }
}

// -----

// The outputs are unranked, so their shapes cannot be compared.
module {
  func.func private @cmp(%p0: tensor<f32>, %p1: tensor<f32>, %p2: tensor<i32>, %p3: tensor<i32>) -> (tensor<i1>) {
    %v0 = stablehlo.compare GT, %p0, %p1 : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %v0 : tensor<i1>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<4x6xi32>, %a2: tensor<f32>, %a3: tensor<i32>) -> (tensor<*xf32>, tensor<*xi32>) {
    %c4 = stablehlo.constant dense<2> : tensor<i32>
    // expected-error @below {{(C7): expects all outputs to be ranked, with one shape, got outputs: (tensor<*xf32>, tensor<*xi32>)}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_approx_top_k(%a0, %a1, %a2, %a3, %c4) {called_computations = [@cmp], mhlo.backend_config = {aggregate_to_topk = true, recall_target = 0.95 : f32, reduction_dim = 1 : i64, reduction_input_size_override = -1 : i64}} : (tensor<4x6xf32>, tensor<4x6xi32>, tensor<f32>, tensor<i32>, tensor<i32>) -> (tensor<*xf32>, tensor<*xi32>)
    return %r#0, %r#1 : tensor<*xf32>, tensor<*xi32>
  }
}

// -----

// An output is i64 for an i32 input.
module {
  func.func private @cmp(%p0: tensor<f32>, %p1: tensor<f32>, %p2: tensor<i32>, %p3: tensor<i32>) -> (tensor<i1>) {
    %v0 = stablehlo.compare GT, %p0, %p1 : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %v0 : tensor<i1>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<4x6xi32>, %a2: tensor<f32>, %a3: tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi64>) {
    %c4 = stablehlo.constant dense<2> : tensor<i32>
    // expected-error @below {{(C8): expects element_type(outputs[i]) = element_type(inputs[i]), got inputs: (tensor<4x6xf32>, tensor<4x6xi32>), outputs: (tensor<4x?xf32>, tensor<4x?xi64>)}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_approx_top_k(%a0, %a1, %a2, %a3, %c4) {called_computations = [@cmp], mhlo.backend_config = {aggregate_to_topk = true, recall_target = 0.95 : f32, reduction_dim = 1 : i64, reduction_input_size_override = -1 : i64}} : (tensor<4x6xf32>, tensor<4x6xi32>, tensor<f32>, tensor<i32>, tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi64>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi64>
  }
}

// -----

// reduction_dim is negative.
module {
  func.func private @cmp(%p0: tensor<f32>, %p1: tensor<f32>, %p2: tensor<i32>, %p3: tensor<i32>) -> (tensor<i1>) {
    %v0 = stablehlo.compare GT, %p0, %p1 : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %v0 : tensor<i1>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<4x6xi32>, %a2: tensor<f32>, %a3: tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    %c4 = stablehlo.constant dense<2> : tensor<i32>
    // expected-error @below {{(C9): expects 0 <= reduction_dim < rank(inputs), got inputs: (tensor<4x6xf32>, tensor<4x6xi32>), reduction_dim: -1}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_approx_top_k(%a0, %a1, %a2, %a3, %c4) {called_computations = [@cmp], mhlo.backend_config = {aggregate_to_topk = true, recall_target = 0.95 : f32, reduction_dim = -1 : i64, reduction_input_size_override = -1 : i64}} : (tensor<4x6xf32>, tensor<4x6xi32>, tensor<f32>, tensor<i32>, tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}

// -----

// reduction_dim equals the rank.
module {
  func.func private @cmp(%p0: tensor<f32>, %p1: tensor<f32>, %p2: tensor<i32>, %p3: tensor<i32>) -> (tensor<i1>) {
    %v0 = stablehlo.compare GT, %p0, %p1 : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %v0 : tensor<i1>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<4x6xi32>, %a2: tensor<f32>, %a3: tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    %c4 = stablehlo.constant dense<2> : tensor<i32>
    // expected-error @below {{(C9): expects 0 <= reduction_dim < rank(inputs), got inputs: (tensor<4x6xf32>, tensor<4x6xi32>), reduction_dim: 2}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_approx_top_k(%a0, %a1, %a2, %a3, %c4) {called_computations = [@cmp], mhlo.backend_config = {aggregate_to_topk = true, recall_target = 0.95 : f32, reduction_dim = 2 : i64, reduction_input_size_override = -1 : i64}} : (tensor<4x6xf32>, tensor<4x6xi32>, tensor<f32>, tensor<i32>, tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}

// -----

// The comparator takes (f32, i32, f32, i32) and not (f32, f32, i32, i32).
module {
  func.func private @cmp(%p0: tensor<f32>, %p1: tensor<i32>, %p2: tensor<f32>, %p3: tensor<i32>) -> (tensor<i1>) {
    %v0 = stablehlo.constant dense<true> : tensor<i1>
    stablehlo.return %v0 : tensor<i1>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<4x6xi32>, %a2: tensor<f32>, %a3: tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    %c4 = stablehlo.constant dense<2> : tensor<i32>
    // expected-error @below {{(attribute): expects comparator to have type (E0, E0, E1, E1, ...) -> i1 over 0-d tensors, got comparator: @cmp (tensor<f32>, tensor<i32>, tensor<f32>, tensor<i32>) -> tensor<i1>}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_approx_top_k(%a0, %a1, %a2, %a3, %c4) {called_computations = [@cmp], mhlo.backend_config = {aggregate_to_topk = true, recall_target = 0.95 : f32, reduction_dim = 1 : i64, reduction_input_size_override = -1 : i64}} : (tensor<4x6xf32>, tensor<4x6xi32>, tensor<f32>, tensor<i32>, tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}

// -----

// The comparator symbol is not defined.
module {
  func.func private @cmp(%p0: tensor<f32>, %p1: tensor<f32>, %p2: tensor<i32>, %p3: tensor<i32>) -> (tensor<i1>) {
    %v0 = stablehlo.compare GT, %p0, %p1 : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %v0 : tensor<i1>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<4x6xi32>, %a2: tensor<f32>, %a3: tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    %c4 = stablehlo.constant dense<2> : tensor<i32>
    // expected-error @below {{(attribute): expects comparator to be one function with a body, but @absent is not defined in the nearest module}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_approx_top_k(%a0, %a1, %a2, %a3, %c4) {called_computations = [@absent], mhlo.backend_config = {aggregate_to_topk = true, recall_target = 0.95 : f32, reduction_dim = 1 : i64, reduction_input_size_override = -1 : i64}} : (tensor<4x6xf32>, tensor<4x6xi32>, tensor<f32>, tensor<i32>, tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}

// -----

// An input is complex.
module {
  func.func private @cmp(%p0: tensor<f32>, %p1: tensor<f32>, %p2: tensor<complex<f32>>, %p3: tensor<complex<f32>>) -> (tensor<i1>) {
    %v0 = stablehlo.compare GT, %p0, %p1 : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %v0 : tensor<i1>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<4x6xcomplex<f32>>, %a2: tensor<f32>, %a3: tensor<complex<f32>>) -> (tensor<4x?xf32>, tensor<4x?xcomplex<f32>>) {
    %c4 = stablehlo.constant dense<2> : tensor<i32>
    // expected-error @below {{(I1): expects each of inputs to be a tensor of boolean, integer or floating-point type, got tensor<4x6xcomplex<f32>>}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_approx_top_k(%a0, %a1, %a2, %a3, %c4) {called_computations = [@cmp], mhlo.backend_config = {aggregate_to_topk = true, recall_target = 0.95 : f32, reduction_dim = 1 : i64, reduction_input_size_override = -1 : i64}} : (tensor<4x6xf32>, tensor<4x6xcomplex<f32>>, tensor<f32>, tensor<complex<f32>>, tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xcomplex<f32>>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xcomplex<f32>>
  }
}

// -----

// An input is a token.
module {
  func.func private @cmp(%p0: tensor<f32>, %p1: tensor<f32>, %p2: tensor<i32>, %p3: tensor<i32>) -> (tensor<i1>) {
    %v0 = stablehlo.compare GT, %p0, %p1 : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %v0 : tensor<i1>
  }
  func.func @main(%a0: !stablehlo.token, %a1: tensor<4x6xi32>, %a2: tensor<f32>, %a3: tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    %c4 = stablehlo.constant dense<2> : tensor<i32>
    // expected-error @below {{(I1): expects each of inputs to be a tensor of boolean, integer or floating-point type, got !stablehlo.token}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_approx_top_k(%a0, %a1, %a2, %a3, %c4) {called_computations = [@cmp], mhlo.backend_config = {aggregate_to_topk = true, recall_target = 0.95 : f32, reduction_dim = 1 : i64, reduction_input_size_override = -1 : i64}} : (!stablehlo.token, tensor<4x6xi32>, tensor<f32>, tensor<i32>, tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}

// -----

// An initial value is a token.
module {
  func.func private @cmp(%p0: tensor<f32>, %p1: tensor<f32>, %p2: tensor<i32>, %p3: tensor<i32>) -> (tensor<i1>) {
    %v0 = stablehlo.compare GT, %p0, %p1 : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %v0 : tensor<i1>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<4x6xi32>, %a2: !stablehlo.token, %a3: tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    %c4 = stablehlo.constant dense<2> : tensor<i32>
    // expected-error @below {{(I2): expects each of initial_values to be a tensor, got !stablehlo.token}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_approx_top_k(%a0, %a1, %a2, %a3, %c4) {called_computations = [@cmp], mhlo.backend_config = {aggregate_to_topk = true, recall_target = 0.95 : f32, reduction_dim = 1 : i64, reduction_input_size_override = -1 : i64}} : (tensor<4x6xf32>, tensor<4x6xi32>, !stablehlo.token, tensor<i32>, tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}

// -----

// k is floating point.
module {
  func.func private @cmp(%p0: tensor<f32>, %p1: tensor<f32>, %p2: tensor<i32>, %p3: tensor<i32>) -> (tensor<i1>) {
    %v0 = stablehlo.compare GT, %p0, %p1 : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %v0 : tensor<i1>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<4x6xi32>, %a2: tensor<f32>, %a3: tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    %c4 = stablehlo.constant dense<2.0> : tensor<f32>
    // expected-error @below {{(I3): expects k to be a 0-d tensor of integer type, got tensor<f32>}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_approx_top_k(%a0, %a1, %a2, %a3, %c4) {called_computations = [@cmp], mhlo.backend_config = {aggregate_to_topk = true, recall_target = 0.95 : f32, reduction_dim = 1 : i64, reduction_input_size_override = -1 : i64}} : (tensor<4x6xf32>, tensor<4x6xi32>, tensor<f32>, tensor<i32>, tensor<f32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}

// -----

// The constant k is 7 and the reduced dimension 6 (XLA's contract has no label for this).
module {
  func.func private @cmp(%p0: tensor<f32>, %p1: tensor<f32>, %p2: tensor<i32>, %p3: tensor<i32>) -> (tensor<i1>) {
    %v0 = stablehlo.compare GT, %p0, %p1 : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %v0 : tensor<i1>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<4x6xi32>, %a2: tensor<f32>, %a3: tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    %c4 = stablehlo.constant dense<7> : tensor<i32>
    // expected-error @below {{(I3): expects 0 <= k <= shape(inputs)[reduction_dim], got inputs: (tensor<4x6xf32>, tensor<4x6xi32>), k: tensor<i32> = 7, reduction_dim: 1}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_approx_top_k(%a0, %a1, %a2, %a3, %c4) {called_computations = [@cmp], mhlo.backend_config = {aggregate_to_topk = true, recall_target = 0.95 : f32, reduction_dim = 1 : i64, reduction_input_size_override = -1 : i64}} : (tensor<4x6xf32>, tensor<4x6xi32>, tensor<f32>, tensor<i32>, tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}

// -----

// The constant k is negative.
module {
  func.func private @cmp(%p0: tensor<f32>, %p1: tensor<f32>, %p2: tensor<i32>, %p3: tensor<i32>) -> (tensor<i1>) {
    %v0 = stablehlo.compare GT, %p0, %p1 : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %v0 : tensor<i1>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<4x6xi32>, %a2: tensor<f32>, %a3: tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    %c4 = stablehlo.constant dense<-2> : tensor<i32>
    // expected-error @below {{(I3): expects 0 <= k <= shape(inputs)[reduction_dim], got inputs: (tensor<4x6xf32>, tensor<4x6xi32>), k: tensor<i32> = -2, reduction_dim: 1}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_approx_top_k(%a0, %a1, %a2, %a3, %c4) {called_computations = [@cmp], mhlo.backend_config = {aggregate_to_topk = true, recall_target = 0.95 : f32, reduction_dim = 1 : i64, reduction_input_size_override = -1 : i64}} : (tensor<4x6xf32>, tensor<4x6xi32>, tensor<f32>, tensor<i32>, tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}

// -----

// k is 3 and the aggregated outputs have 2 entries.
module {
  func.func private @cmp(%p0: tensor<f32>, %p1: tensor<f32>, %p2: tensor<i32>, %p3: tensor<i32>) -> (tensor<i1>) {
    %v0 = stablehlo.compare GT, %p0, %p1 : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %v0 : tensor<i1>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<4x6xi32>, %a2: tensor<f32>, %a3: tensor<i32>) -> (tensor<4x2xf32>, tensor<4x2xi32>) {
    %c4 = stablehlo.constant dense<3> : tensor<i32>
    // expected-error @below {{(I3): expects k = shape(outputs)[reduction_dim], if aggregate_to_topk, got k: tensor<i32> = 3, outputs: (tensor<4x2xf32>, tensor<4x2xi32>), reduction_dim: 1, aggregate_to_topk: True}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_approx_top_k(%a0, %a1, %a2, %a3, %c4) {called_computations = [@cmp], mhlo.backend_config = {aggregate_to_topk = true, recall_target = 0.95 : f32, reduction_dim = 1 : i64, reduction_input_size_override = -1 : i64}, api_version = 2 : i32} : (tensor<4x6xf32>, tensor<4x6xi32>, tensor<f32>, tensor<i32>, tensor<i32>) -> (tensor<4x2xf32>, tensor<4x2xi32>)
    return %r#0, %r#1 : tensor<4x2xf32>, tensor<4x2xi32>
  }
}

// -----

// k has rank 1.
module {
  func.func private @cmp(%p0: tensor<f32>, %p1: tensor<f32>, %p2: tensor<i32>, %p3: tensor<i32>) -> (tensor<i1>) {
    %v0 = stablehlo.compare GT, %p0, %p1 : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %v0 : tensor<i1>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<4x6xi32>, %a2: tensor<f32>, %a3: tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    %c4 = stablehlo.constant dense<[2, 3]> : tensor<2xi32>
    // expected-error @below {{(I3): expects k to be a 0-d tensor of integer type, got tensor<2xi32>}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_approx_top_k(%a0, %a1, %a2, %a3, %c4) {called_computations = [@cmp], mhlo.backend_config = {aggregate_to_topk = true, recall_target = 0.95 : f32, reduction_dim = 1 : i64, reduction_input_size_override = -1 : i64}} : (tensor<4x6xf32>, tensor<4x6xi32>, tensor<f32>, tensor<i32>, tensor<2xi32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}

// -----

// There is no called computation.
module {
  func.func private @cmp(%p0: tensor<f32>, %p1: tensor<f32>, %p2: tensor<i32>, %p3: tensor<i32>) -> (tensor<i1>) {
    %v0 = stablehlo.compare GT, %p0, %p1 : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %v0 : tensor<i1>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<4x6xi32>, %a2: tensor<f32>, %a3: tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    %c4 = stablehlo.constant dense<2> : tensor<i32>
    // expected-error @below {{(attribute): expects comparator to be one function with a body, but called_computations has 0 entries}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_approx_top_k(%a0, %a1, %a2, %a3, %c4) {mhlo.backend_config = {aggregate_to_topk = true, recall_target = 0.95 : f32, reduction_dim = 1 : i64, reduction_input_size_override = -1 : i64}} : (tensor<4x6xf32>, tensor<4x6xi32>, tensor<f32>, tensor<i32>, tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}

// -----

// Four operands cannot be 2N + 1.
module {
  func.func private @cmp(%p0: tensor<f32>, %p1: tensor<f32>, %p2: tensor<i32>, %p3: tensor<i32>) -> (tensor<i1>) {
    %v0 = stablehlo.compare GT, %p0, %p1 : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %v0 : tensor<i1>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<4x6xi32>, %a2: tensor<f32>, %a3: tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    // expected-error @below {{(arity): expects 2N + 1 operands (inputs, initial_values, k), got 4}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_approx_top_k(%a0, %a1, %a2, %a3) {called_computations = [@cmp], mhlo.backend_config = {aggregate_to_topk = true, recall_target = 0.95 : f32, reduction_dim = 1 : i64, reduction_input_size_override = -1 : i64}} : (tensor<4x6xf32>, tensor<4x6xi32>, tensor<f32>, tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}

// -----

// An output is a token.
module {
  func.func private @cmp(%p0: tensor<f32>, %p1: tensor<f32>, %p2: tensor<i32>, %p3: tensor<i32>) -> (tensor<i1>) {
    %v0 = stablehlo.compare GT, %p0, %p1 : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %v0 : tensor<i1>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<4x6xi32>, %a2: tensor<f32>, %a3: tensor<i32>) -> (tensor<4x?xf32>, !stablehlo.token) {
    %c4 = stablehlo.constant dense<2> : tensor<i32>
    // expected-error @below {{(O1): expects each of outputs to be a tensor, got !stablehlo.token}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_approx_top_k(%a0, %a1, %a2, %a3, %c4) {called_computations = [@cmp], mhlo.backend_config = {aggregate_to_topk = true, recall_target = 0.95 : f32, reduction_dim = 1 : i64, reduction_input_size_override = -1 : i64}} : (tensor<4x6xf32>, tensor<4x6xi32>, tensor<f32>, tensor<i32>, tensor<i32>) -> (tensor<4x?xf32>, !stablehlo.token)
    return %r#0, %r#1 : tensor<4x?xf32>, !stablehlo.token
  }
}

// -----

// A shape operand contradicts its result.
module {
  func.func private @cmp(%p0: tensor<f32>, %p1: tensor<f32>, %p2: tensor<i32>, %p3: tensor<i32>) -> (tensor<i1>) {
    %v0 = stablehlo.compare GT, %p0, %p1 : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %v0 : tensor<i1>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<4x6xi32>, %a2: tensor<f32>, %a3: tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    %c4 = stablehlo.constant dense<2> : tensor<i32>
    %c5 = stablehlo.constant dense<[4, 2]> : tensor<2xi32>
    %c6 = stablehlo.constant dense<[5, 2]> : tensor<2xi32>
    // expected-error @below {{(attribute): in indices_of_shape_operands, expects shape 1 to fit tensor<4x?xi32>, got [5, 2]}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_approx_top_k(%a0, %a1, %a2, %a3, %c4, %c5, %c6) {called_computations = [@cmp], mhlo.backend_config = {aggregate_to_topk = true, recall_target = 0.95 : f32, reduction_dim = 1 : i64, reduction_input_size_override = -1 : i64}, indices_of_shape_operands = dense<[5, 6]> : tensor<2xi64>} : (tensor<4x6xf32>, tensor<4x6xi32>, tensor<f32>, tensor<i32>, tensor<i32>, tensor<2xi32>, tensor<2xi32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}

// -----

// The shape operands are not the last ones.
module {
  func.func private @cmp(%p0: tensor<f32>, %p1: tensor<f32>, %p2: tensor<i32>, %p3: tensor<i32>) -> (tensor<i1>) {
    %v0 = stablehlo.compare GT, %p0, %p1 : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %v0 : tensor<i1>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<4x6xi32>, %a2: tensor<f32>, %a3: tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    %c4 = stablehlo.constant dense<2> : tensor<i32>
    %c5 = stablehlo.constant dense<[4, 2]> : tensor<2xi32>
    %c6 = stablehlo.constant dense<[4, 2]> : tensor<2xi32>
    // expected-error @below {{(attribute): expects indices_of_shape_operands to name the last operands, one for each result, got [4, 5]}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_approx_top_k(%a0, %a1, %a2, %a3, %c4, %c5, %c6) {called_computations = [@cmp], mhlo.backend_config = {aggregate_to_topk = true, recall_target = 0.95 : f32, reduction_dim = 1 : i64, reduction_input_size_override = -1 : i64}, indices_of_shape_operands = dense<[4, 5]> : tensor<2xi64>} : (tensor<4x6xf32>, tensor<4x6xi32>, tensor<f32>, tensor<i32>, tensor<i32>, tensor<2xi32>, tensor<2xi32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}

// -----

// indices_of_shape_operands names operand 9 of 7.
module {
  func.func private @cmp(%p0: tensor<f32>, %p1: tensor<f32>, %p2: tensor<i32>, %p3: tensor<i32>) -> (tensor<i1>) {
    %v0 = stablehlo.compare GT, %p0, %p1 : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %v0 : tensor<i1>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<4x6xi32>, %a2: tensor<f32>, %a3: tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    %c4 = stablehlo.constant dense<2> : tensor<i32>
    %c5 = stablehlo.constant dense<[4, 2]> : tensor<2xi32>
    %c6 = stablehlo.constant dense<[4, 2]> : tensor<2xi32>
    // expected-error @below {{(attribute): expects indices_of_shape_operands to name some of 7 operands, got [5, 9]}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_approx_top_k(%a0, %a1, %a2, %a3, %c4, %c5, %c6) {called_computations = [@cmp], mhlo.backend_config = {aggregate_to_topk = true, recall_target = 0.95 : f32, reduction_dim = 1 : i64, reduction_input_size_override = -1 : i64}, indices_of_shape_operands = dense<[5, 9]> : tensor<2xi64>} : (tensor<4x6xf32>, tensor<4x6xi32>, tensor<f32>, tensor<i32>, tensor<i32>, tensor<2xi32>, tensor<2xi32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}

// -----

// XLA's contract says has_side_effect is always false.
module {
  func.func private @cmp(%p0: tensor<f32>, %p1: tensor<f32>, %p2: tensor<i32>, %p3: tensor<i32>) -> (tensor<i1>) {
    %v0 = stablehlo.compare GT, %p0, %p1 : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %v0 : tensor<i1>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<4x6xi32>, %a2: tensor<f32>, %a3: tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    %c4 = stablehlo.constant dense<2> : tensor<i32>
    // expected-error @below {{(attribute): expects no side effect (has_side_effect)}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_approx_top_k(%a0, %a1, %a2, %a3, %c4) {called_computations = [@cmp], mhlo.backend_config = {aggregate_to_topk = true, recall_target = 0.95 : f32, reduction_dim = 1 : i64, reduction_input_size_override = -1 : i64}, has_side_effect = true} : (tensor<4x6xf32>, tensor<4x6xi32>, tensor<f32>, tensor<i32>, tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}

// -----

// recall_target belongs inside mhlo.backend_config.
module {
  func.func private @cmp(%p0: tensor<f32>, %p1: tensor<f32>, %p2: tensor<i32>, %p3: tensor<i32>) -> (tensor<i1>) {
    %v0 = stablehlo.compare GT, %p0, %p1 : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %v0 : tensor<i1>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<4x6xi32>, %a2: tensor<f32>, %a3: tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    %c4 = stablehlo.constant dense<2> : tensor<i32>
    // expected-error @below {{(attribute): expects no attribute named recall_target}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_approx_top_k(%a0, %a1, %a2, %a3, %c4) {called_computations = [@cmp], mhlo.backend_config = {aggregate_to_topk = true, recall_target = 0.95 : f32, reduction_dim = 1 : i64, reduction_input_size_override = -1 : i64}, recall_target = 0.9 : f32} : (tensor<4x6xf32>, tensor<4x6xi32>, tensor<f32>, tensor<i32>, tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}

// -----

func.func @only_k(%k: tensor<i32>) {
  // expected-error @below {{(arity): expects size(inputs) > 0}}
  stablehlo.custom_call @stablehlo.dynamic_approx_top_k(%k) : (tensor<i32>) -> ()
  return
}

// -----

// recall_target is an f64.
module {
  func.func private @cmp(%p0: tensor<f32>, %p1: tensor<f32>, %p2: tensor<i32>, %p3: tensor<i32>) -> (tensor<i1>) {
    %v0 = stablehlo.compare GT, %p0, %p1 : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %v0 : tensor<i1>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<4x6xi32>, %a2: tensor<f32>, %a3: tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    %c4 = stablehlo.constant dense<2> : tensor<i32>
    // expected-error @below {{(attribute): expects recall_target to be an f32 in the backend_config}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_approx_top_k(%a0, %a1, %a2, %a3, %c4) {called_computations = [@cmp], mhlo.backend_config = {aggregate_to_topk = true, recall_target = 0.95 : f64, reduction_dim = 1 : i64, reduction_input_size_override = -1 : i64}} : (tensor<4x6xf32>, tensor<4x6xi32>, tensor<f32>, tensor<i32>, tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}
