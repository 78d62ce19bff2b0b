// RUN: stablehlo-ext-opt %s --split-input-file --verify-diagnostics
// The verdicts of these cases are model-labelled.

// backend_config must be empty.
module {
  func.func private @body(%p0: tensor<f32>, %p1: tensor<f32>) -> (tensor<f32>) {
    %v0 = stablehlo.add %p0, %p1 : tensor<f32>
    stablehlo.return %v0 : tensor<f32>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<f32>) -> (tensor<?x?xf32>) {
    %c2 = stablehlo.constant dense<[2, 3]> : tensor<2xi32>
    %c3 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c4 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c5 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c6 = stablehlo.constant dense<0> : tensor<2x2xi32>
    // expected-error @below {{(attribute): expects an empty backend_config}}
    %r:1 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%a0, %a1, %c2, %c3, %c4, %c5, %c6) {called_computations = [@body], backend_config = "x"} : (tensor<4x6xf32>, tensor<f32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2x2xi32>) -> (tensor<?x?xf32>)
    return %r#0 : tensor<?x?xf32>
  }
}

// -----

// window_dilations has 3 entries for a rank-2 input.
module {
  func.func private @body(%p0: tensor<f32>, %p1: tensor<f32>) -> (tensor<f32>) {
    %v0 = stablehlo.add %p0, %p1 : tensor<f32>
    stablehlo.return %v0 : tensor<f32>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<f32>) -> (tensor<?x?xf32>) {
    %c2 = stablehlo.constant dense<[2, 3]> : tensor<2xi32>
    %c3 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c4 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c5 = stablehlo.constant dense<1> : tensor<3xi32>
    %c6 = stablehlo.constant dense<0> : tensor<2x2xi32>
    // expected-error @below {{(C10): expects size(window_dilations) = rank(inputs), got inputs: (tensor<4x6xf32>), window_dilations: tensor<3xi32> = [1, 1, 1]}}
    %r:1 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%a0, %a1, %c2, %c3, %c4, %c5, %c6) {called_computations = [@body]} : (tensor<4x6xf32>, tensor<f32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<3xi32>, tensor<2x2xi32>) -> (tensor<?x?xf32>)
    return %r#0 : tensor<?x?xf32>
  }
}

// -----

// window_dilations holds a constant 0.
module {
  func.func private @body(%p0: tensor<f32>, %p1: tensor<f32>) -> (tensor<f32>) {
    %v0 = stablehlo.add %p0, %p1 : tensor<f32>
    stablehlo.return %v0 : tensor<f32>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<f32>) -> (tensor<?x?xf32>) {
    %c2 = stablehlo.constant dense<[2, 3]> : tensor<2xi32>
    %c3 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c4 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c5 = stablehlo.constant dense<[1, 0]> : tensor<2xi32>
    %c6 = stablehlo.constant dense<0> : tensor<2x2xi32>
    // expected-error @below {{(C11): expects window_dilations > 0, got window_dilations: tensor<2xi32> = [1, 0]}}
    %r:1 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%a0, %a1, %c2, %c3, %c4, %c5, %c6) {called_computations = [@body]} : (tensor<4x6xf32>, tensor<f32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2x2xi32>) -> (tensor<?x?xf32>)
    return %r#0 : tensor<?x?xf32>
  }
}

// -----

// padding has 3 rows for a rank-2 input.
module {
  func.func private @body(%p0: tensor<f32>, %p1: tensor<f32>) -> (tensor<f32>) {
    %v0 = stablehlo.add %p0, %p1 : tensor<f32>
    stablehlo.return %v0 : tensor<f32>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<f32>) -> (tensor<?x?xf32>) {
    %c2 = stablehlo.constant dense<[2, 3]> : tensor<2xi32>
    %c3 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c4 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c5 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c6 = stablehlo.constant dense<0> : tensor<3x2xi32>
    // expected-error @below {{(C12): expects shape(padding) = [rank(inputs), 2], got inputs: (tensor<4x6xf32>), padding: tensor<3x2xi32> = [0, 0, 0, 0, 0, 0]}}
    %r:1 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%a0, %a1, %c2, %c3, %c4, %c5, %c6) {called_computations = [@body]} : (tensor<4x6xf32>, tensor<f32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<3x2xi32>) -> (tensor<?x?xf32>)
    return %r#0 : tensor<?x?xf32>
  }
}

// -----

// The body is only declared.
module {
  func.func private @body(tensor<f32>, tensor<f32>) -> tensor<f32>
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<f32>) -> (tensor<?x?xf32>) {
    %c2 = stablehlo.constant dense<[2, 3]> : tensor<2xi32>
    %c3 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c4 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c5 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c6 = stablehlo.constant dense<0> : tensor<2x2xi32>
    // expected-error @below {{(C13): expects reducer to be one function with a body, but @body is only declared, and has no body}}
    %r:1 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%a0, %a1, %c2, %c3, %c4, %c5, %c6) {called_computations = [@body]} : (tensor<4x6xf32>, tensor<f32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2x2xi32>) -> (tensor<?x?xf32>)
    return %r#0 : tensor<?x?xf32>
  }
}

// -----

// f32 is not promotable to f16.
module {
  func.func private @body(%p0: tensor<f16>, %p1: tensor<f16>) -> (tensor<f16>) {
    %v0 = stablehlo.add %p0, %p1 : tensor<f16>
    stablehlo.return %v0 : tensor<f16>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<f32>) -> (tensor<?x?xf16>) {
    %c2 = stablehlo.constant dense<[2, 3]> : tensor<2xi32>
    %c3 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c4 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c5 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c6 = stablehlo.constant dense<0> : tensor<2x2xi32>
    // expected-error @below {{(C13): expects reducer to have type (E0..EN-1, E0..EN-1) -> (E0..EN-1) over 0-d tensors, with Ei = element_type(inputs[i]) or a wider type of its kind, got inputs: (tensor<4x6xf32>), reducer: @body (tensor<f16>, tensor<f16>) -> tensor<f16>}}
    %r:1 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%a0, %a1, %c2, %c3, %c4, %c5, %c6) {called_computations = [@body]} : (tensor<4x6xf32>, tensor<f32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2x2xi32>) -> (tensor<?x?xf16>)
    return %r#0 : tensor<?x?xf16>
  }
}

// -----

// There is no called computation.
module {
  func.func private @body(%p0: tensor<f32>, %p1: tensor<f32>) -> (tensor<f32>) {
    %v0 = stablehlo.add %p0, %p1 : tensor<f32>
    stablehlo.return %v0 : tensor<f32>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<f32>) -> (tensor<?x?xf32>) {
    %c2 = stablehlo.constant dense<[2, 3]> : tensor<2xi32>
    %c3 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c4 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c5 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c6 = stablehlo.constant dense<0> : tensor<2x2xi32>
    // expected-error @below {{(C13): expects reducer to be one function with a body, but called_computations has 0 entries}}
    %r:1 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%a0, %a1, %c2, %c3, %c4, %c5, %c6) : (tensor<4x6xf32>, tensor<f32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2x2xi32>) -> (tensor<?x?xf32>)
    return %r#0 : tensor<?x?xf32>
  }
}

// -----

// The body calls itself.
module {
  func.func private @body(%p0: tensor<f32>, %p1: tensor<f32>) -> (tensor<f32>) {
    %v0 = func.call @body(%p0, %p1) : (tensor<f32>, tensor<f32>) -> tensor<f32>
    stablehlo.return %v0 : tensor<f32>
  }
  func.func @main(%a0: tensor<?x6xf32, #stablehlo.bounds<4, ?>>, %a1: tensor<f32>) -> (tensor<?x4xf32, #stablehlo.bounds<3, ?>>) {
    %c2 = stablehlo.constant dense<[2, 3]> : tensor<2xi32>
    %c3 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c4 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c5 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c6 = stablehlo.constant dense<0> : tensor<2x2xi32>
    // expected-error @below {{(C13): expects reducer to be one function with a body, but @body is recursive}}
    %r:1 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%a0, %a1, %c2, %c3, %c4, %c5, %c6) {called_computations = [@body]} : (tensor<?x6xf32, #stablehlo.bounds<4, ?>>, tensor<f32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2x2xi32>) -> (tensor<?x4xf32, #stablehlo.bounds<3, ?>>)
    return %r#0 : tensor<?x4xf32, #stablehlo.bounds<3, ?>>
  }
}

// -----

// The body symbol is not defined.
module {
  func.func private @body(%p0: tensor<f32>, %p1: tensor<f32>) -> (tensor<f32>) {
    %v0 = stablehlo.add %p0, %p1 : tensor<f32>
    stablehlo.return %v0 : tensor<f32>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<f32>) -> (tensor<?x?xf32>) {
    %c2 = stablehlo.constant dense<[2, 3]> : tensor<2xi32>
    %c3 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c4 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c5 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c6 = stablehlo.constant dense<0> : tensor<2x2xi32>
    // expected-error @below {{(C13): expects reducer to be one function with a body, but @absent is not defined in the nearest module}}
    %r:1 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%a0, %a1, %c2, %c3, %c4, %c5, %c6) {called_computations = [@absent]} : (tensor<4x6xf32>, tensor<f32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2x2xi32>) -> (tensor<?x?xf32>)
    return %r#0 : tensor<?x?xf32>
  }
}

// -----

// The results differ in shape.
module {
  func.func private @body(%p0: tensor<f32>, %p1: tensor<i32>, %p2: tensor<f32>, %p3: tensor<i32>) -> (tensor<f32>, tensor<i32>) {
    %v0 = stablehlo.add %p0, %p2 : tensor<f32>
    %v1 = stablehlo.add %p1, %p3 : tensor<i32>
    stablehlo.return %v0, %v1 : tensor<f32>, tensor<i32>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<4x6xi32>, %a2: tensor<f32>, %a3: tensor<i32>) -> (tensor<3x4xf32>, tensor<3x5xi32>) {
    %c4 = stablehlo.constant dense<[2, 3]> : tensor<2xi32>
    %c5 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c6 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c7 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c8 = stablehlo.constant dense<0> : tensor<2x2xi32>
    // expected-error @below {{(C14): expects all results to have one shape, got results: (tensor<3x4xf32>, tensor<3x5xi32>)}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%a0, %a1, %a2, %a3, %c4, %c5, %c6, %c7, %c8) {called_computations = [@body]} : (tensor<4x6xf32>, tensor<4x6xi32>, tensor<f32>, tensor<i32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2x2xi32>) -> (tensor<3x4xf32>, tensor<3x5xi32>)
    return %r#0, %r#1 : tensor<3x4xf32>, tensor<3x5xi32>
  }
}

// -----

// An input of at most 4 rows has at most 3 windows.
module {
  func.func private @body(%p0: tensor<f32>, %p1: tensor<f32>) -> (tensor<f32>) {
    %v0 = stablehlo.add %p0, %p1 : tensor<f32>
    stablehlo.return %v0 : tensor<f32>
  }
  func.func @main(%a0: tensor<?x6xf32, #stablehlo.bounds<4, ?>>, %a1: tensor<f32>) -> (tensor<4x4xf32>) {
    %c2 = stablehlo.constant dense<[2, 3]> : tensor<2xi32>
    %c3 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c4 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c5 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c6 = stablehlo.constant dense<0> : tensor<2x2xi32>
    // expected-error @below {{(C15): expects shape(results) = window_counts, the number of windows that fit inputs, got inputs: (tensor<?x6xf32, #stablehlo.bounds<4, ?>>), results: (tensor<4x4xf32>), window_counts: (Bounded(size=3), 4)}}
    %r:1 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%a0, %a1, %c2, %c3, %c4, %c5, %c6) {called_computations = [@body]} : (tensor<?x6xf32, #stablehlo.bounds<4, ?>>, tensor<f32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2x2xi32>) -> (tensor<4x4xf32>)
    return %r#0 : tensor<4x4xf32>
  }
}

// -----

// The constants give 3x4 and the result says 3x5.
module {
  func.func private @body(%p0: tensor<f32>, %p1: tensor<f32>) -> (tensor<f32>) {
    %v0 = stablehlo.add %p0, %p1 : tensor<f32>
    stablehlo.return %v0 : tensor<f32>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<f32>) -> (tensor<3x5xf32>) {
    %c2 = stablehlo.constant dense<[2, 3]> : tensor<2xi32>
    %c3 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c4 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c5 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c6 = stablehlo.constant dense<0> : tensor<2x2xi32>
    // expected-error @below {{(C15): expects shape(results) = window_counts, the number of windows that fit inputs, got inputs: (tensor<4x6xf32>), results: (tensor<3x5xf32>), window_counts: (3, 4)}}
    %r:1 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%a0, %a1, %c2, %c3, %c4, %c5, %c6) {called_computations = [@body]} : (tensor<4x6xf32>, tensor<f32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2x2xi32>) -> (tensor<3x5xf32>)
    return %r#0 : tensor<3x5xf32>
  }
}

// -----

// The result is i32 and the body returns f32.
module {
  func.func private @body(%p0: tensor<f32>, %p1: tensor<f32>) -> (tensor<f32>) {
    %v0 = stablehlo.add %p0, %p1 : tensor<f32>
    stablehlo.return %v0 : tensor<f32>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<f32>) -> (tensor<?x?xi32>) {
    %c2 = stablehlo.constant dense<[2, 3]> : tensor<2xi32>
    %c3 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c4 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c5 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c6 = stablehlo.constant dense<0> : tensor<2x2xi32>
    // expected-error @below {{(C16): expects element_type(results[i]) = Ei, as reducer returns it, got results: (tensor<?x?xi32>), reducer: @body (tensor<f32>, tensor<f32>) -> tensor<f32>}}
    %r:1 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%a0, %a1, %c2, %c3, %c4, %c5, %c6) {called_computations = [@body]} : (tensor<4x6xf32>, tensor<f32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2x2xi32>) -> (tensor<?x?xi32>)
    return %r#0 : tensor<?x?xi32>
  }
}

// -----

// N must be positive.
module {
  func.func private @body(%p0: tensor<f32>, %p1: tensor<f32>) -> (tensor<f32>) {
    %v0 = stablehlo.add %p0, %p1 : tensor<f32>
    stablehlo.return %v0 : tensor<f32>
  }
  func.func @main() -> () {
    %c0 = stablehlo.constant dense<[2, 3]> : tensor<2xi32>
    %c1 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c2 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c3 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c4 = stablehlo.constant dense<0> : tensor<2x2xi32>
    // expected-error @below {{(C1): expects size(inputs) > 0, got inputs: ()}}
    stablehlo.custom_call @stablehlo.dynamic_reduce_window(%c0, %c1, %c2, %c3, %c4) {called_computations = [@body]} : (tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2x2xi32>) -> ()
    return
  }
}

// -----

// The inputs differ in shape.
module {
  func.func private @body(%p0: tensor<f32>, %p1: tensor<i32>, %p2: tensor<f32>, %p3: tensor<i32>) -> (tensor<f32>, tensor<i32>) {
    %v0 = stablehlo.add %p0, %p2 : tensor<f32>
    %v1 = stablehlo.add %p1, %p3 : tensor<i32>
    stablehlo.return %v0, %v1 : tensor<f32>, tensor<i32>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<4x7xi32>, %a2: tensor<f32>, %a3: tensor<i32>) -> (tensor<?x?xf32>, tensor<?x?xi32>) {
    %c4 = stablehlo.constant dense<[2, 3]> : tensor<2xi32>
    %c5 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c6 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c7 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c8 = stablehlo.constant dense<0> : tensor<2x2xi32>
    // expected-error @below {{(C2): expects all inputs to have one shape, got inputs: (tensor<4x6xf32>, tensor<4x7xi32>)}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%a0, %a1, %a2, %a3, %c4, %c5, %c6, %c7, %c8) {called_computations = [@body]} : (tensor<4x6xf32>, tensor<4x7xi32>, tensor<f32>, tensor<i32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2x2xi32>) -> (tensor<?x?xf32>, tensor<?x?xi32>)
    return %r#0, %r#1 : tensor<?x?xf32>, tensor<?x?xi32>
  }
}

// -----

// The input is f16 and its init value f32.
module {
  func.func private @body(%p0: tensor<f32>, %p1: tensor<f32>) -> (tensor<f32>) {
    %v0 = stablehlo.add %p0, %p1 : tensor<f32>
    stablehlo.return %v0 : tensor<f32>
  }
  func.func @main(%a0: tensor<4x6xf16>, %a1: tensor<f32>) -> (tensor<?x?xf32>) {
    %c2 = stablehlo.constant dense<[2, 3]> : tensor<2xi32>
    %c3 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c4 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c5 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c6 = stablehlo.constant dense<0> : tensor<2x2xi32>
    // expected-error @below {{(C3): expects element_type(init_values[i]) = element_type(inputs[i]), got inputs: (tensor<4x6xf16>), init_values: (tensor<f32>)}}
    // expected-warning @below {{(C13): expects reducer to be no wider than inputs, or XLA will not refine it, got inputs: (tensor<4x6xf16>), reducer: @body (tensor<f32>, tensor<f32>) -> tensor<f32>}}
    %r:1 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%a0, %a1, %c2, %c3, %c4, %c5, %c6) {called_computations = [@body]} : (tensor<4x6xf16>, tensor<f32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2x2xi32>) -> (tensor<?x?xf32>)
    return %r#0 : tensor<?x?xf32>
  }
}

// -----

// window_dimensions has 3 entries for a rank-2 input.
module {
  func.func private @body(%p0: tensor<f32>, %p1: tensor<f32>) -> (tensor<f32>) {
    %v0 = stablehlo.add %p0, %p1 : tensor<f32>
    stablehlo.return %v0 : tensor<f32>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<f32>) -> (tensor<?x?xf32>) {
    %c2 = stablehlo.constant dense<1> : tensor<3xi32>
    %c3 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c4 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c5 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c6 = stablehlo.constant dense<0> : tensor<2x2xi32>
    // expected-error @below {{(C4): expects size(window_dimensions) = rank(inputs), got inputs: (tensor<4x6xf32>), window_dimensions: tensor<3xi32> = [1, 1, 1]}}
    %r:1 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%a0, %a1, %c2, %c3, %c4, %c5, %c6) {called_computations = [@body]} : (tensor<4x6xf32>, tensor<f32>, tensor<3xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2x2xi32>) -> (tensor<?x?xf32>)
    return %r#0 : tensor<?x?xf32>
  }
}

// -----

// window_dimensions holds a constant 0.
module {
  func.func private @body(%p0: tensor<f32>, %p1: tensor<f32>) -> (tensor<f32>) {
    %v0 = stablehlo.add %p0, %p1 : tensor<f32>
    stablehlo.return %v0 : tensor<f32>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<f32>) -> (tensor<?x?xf32>) {
    %c2 = stablehlo.constant dense<[1, 0]> : tensor<2xi32>
    %c3 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c4 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c5 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c6 = stablehlo.constant dense<0> : tensor<2x2xi32>
    // expected-error @below {{(C5): expects window_dimensions > 0, got window_dimensions: tensor<2xi32> = [1, 0]}}
    %r:1 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%a0, %a1, %c2, %c3, %c4, %c5, %c6) {called_computations = [@body]} : (tensor<4x6xf32>, tensor<f32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2x2xi32>) -> (tensor<?x?xf32>)
    return %r#0 : tensor<?x?xf32>
  }
}

// -----

// window_strides has 3 entries for a rank-2 input.
module {
  func.func private @body(%p0: tensor<f32>, %p1: tensor<f32>) -> (tensor<f32>) {
    %v0 = stablehlo.add %p0, %p1 : tensor<f32>
    stablehlo.return %v0 : tensor<f32>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<f32>) -> (tensor<?x?xf32>) {
    %c2 = stablehlo.constant dense<[2, 3]> : tensor<2xi32>
    %c3 = stablehlo.constant dense<1> : tensor<3xi32>
    %c4 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c5 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c6 = stablehlo.constant dense<0> : tensor<2x2xi32>
    // expected-error @below {{(C6): expects size(window_strides) = rank(inputs), got inputs: (tensor<4x6xf32>), window_strides: tensor<3xi32> = [1, 1, 1]}}
    %r:1 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%a0, %a1, %c2, %c3, %c4, %c5, %c6) {called_computations = [@body]} : (tensor<4x6xf32>, tensor<f32>, tensor<2xi32>, tensor<3xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2x2xi32>) -> (tensor<?x?xf32>)
    return %r#0 : tensor<?x?xf32>
  }
}

// -----

// window_strides holds a constant 0.
module {
  func.func private @body(%p0: tensor<f32>, %p1: tensor<f32>) -> (tensor<f32>) {
    %v0 = stablehlo.add %p0, %p1 : tensor<f32>
    stablehlo.return %v0 : tensor<f32>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<f32>) -> (tensor<?x?xf32>) {
    %c2 = stablehlo.constant dense<[2, 3]> : tensor<2xi32>
    %c3 = stablehlo.constant dense<[1, 0]> : tensor<2xi32>
    %c4 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c5 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c6 = stablehlo.constant dense<0> : tensor<2x2xi32>
    // expected-error @below {{(C7): expects window_strides > 0, got window_strides: tensor<2xi32> = [1, 0]}}
    %r:1 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%a0, %a1, %c2, %c3, %c4, %c5, %c6) {called_computations = [@body]} : (tensor<4x6xf32>, tensor<f32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2x2xi32>) -> (tensor<?x?xf32>)
    return %r#0 : tensor<?x?xf32>
  }
}

// -----

// base_dilations has 3 entries for a rank-2 input.
module {
  func.func private @body(%p0: tensor<f32>, %p1: tensor<f32>) -> (tensor<f32>) {
    %v0 = stablehlo.add %p0, %p1 : tensor<f32>
    stablehlo.return %v0 : tensor<f32>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<f32>) -> (tensor<?x?xf32>) {
    %c2 = stablehlo.constant dense<[2, 3]> : tensor<2xi32>
    %c3 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c4 = stablehlo.constant dense<1> : tensor<3xi32>
    %c5 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c6 = stablehlo.constant dense<0> : tensor<2x2xi32>
    // expected-error @below {{(C8): expects size(base_dilations) = rank(inputs), got inputs: (tensor<4x6xf32>), base_dilations: tensor<3xi32> = [1, 1, 1]}}
    %r:1 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%a0, %a1, %c2, %c3, %c4, %c5, %c6) {called_computations = [@body]} : (tensor<4x6xf32>, tensor<f32>, tensor<2xi32>, tensor<2xi32>, tensor<3xi32>, tensor<2xi32>, tensor<2x2xi32>) -> (tensor<?x?xf32>)
    return %r#0 : tensor<?x?xf32>
  }
}

// -----

// base_dilations holds a constant -1.
module {
  func.func private @body(%p0: tensor<f32>, %p1: tensor<f32>) -> (tensor<f32>) {
    %v0 = stablehlo.add %p0, %p1 : tensor<f32>
    stablehlo.return %v0 : tensor<f32>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<f32>) -> (tensor<?x?xf32>) {
    %c2 = stablehlo.constant dense<[2, 3]> : tensor<2xi32>
    %c3 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c4 = stablehlo.constant dense<[-1, 1]> : tensor<2xi32>
    %c5 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c6 = stablehlo.constant dense<0> : tensor<2x2xi32>
    // expected-error @below {{(C9): expects base_dilations > 0, got base_dilations: tensor<2xi32> = [-1, 1]}}
    %r:1 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%a0, %a1, %c2, %c3, %c4, %c5, %c6) {called_computations = [@body]} : (tensor<4x6xf32>, tensor<f32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2x2xi32>) -> (tensor<?x?xf32>)
    return %r#0 : tensor<?x?xf32>
  }
}

// -----

// The input is a token.
module {
  func.func private @body(%p0: tensor<f32>, %p1: tensor<f32>) -> (tensor<f32>) {
    %v0 = stablehlo.add %p0, %p1 : tensor<f32>
    stablehlo.return %v0 : tensor<f32>
  }
  func.func @main(%a0: !stablehlo.token, %a1: tensor<f32>) -> (tensor<?x?xf32>) {
    %c2 = stablehlo.constant dense<[2, 3]> : tensor<2xi32>
    %c3 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c4 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c5 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c6 = stablehlo.constant dense<0> : tensor<2x2xi32>
    // expected-error @below {{(I1): expects each of inputs to be a tensor, got !stablehlo.token}}
    %r:1 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%a0, %a1, %c2, %c3, %c4, %c5, %c6) {called_computations = [@body]} : (!stablehlo.token, tensor<f32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2x2xi32>) -> (tensor<?x?xf32>)
    return %r#0 : tensor<?x?xf32>
  }
}

// -----

// The init value has rank 1.
module {
  func.func private @body(%p0: tensor<f32>, %p1: tensor<f32>) -> (tensor<f32>) {
    %v0 = stablehlo.add %p0, %p1 : tensor<f32>
    stablehlo.return %v0 : tensor<f32>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<1xf32>) -> (tensor<?x?xf32>) {
    %c2 = stablehlo.constant dense<[2, 3]> : tensor<2xi32>
    %c3 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c4 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c5 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c6 = stablehlo.constant dense<0> : tensor<2x2xi32>
    // expected-error @below {{(I2): expects each of init_values to be a 0-d tensor, got tensor<1xf32>}}
    %r:1 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%a0, %a1, %c2, %c3, %c4, %c5, %c6) {called_computations = [@body]} : (tensor<4x6xf32>, tensor<1xf32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2x2xi32>) -> (tensor<?x?xf32>)
    return %r#0 : tensor<?x?xf32>
  }
}

// -----

// window_dimensions is floating point.
module {
  func.func private @body(%p0: tensor<f32>, %p1: tensor<f32>) -> (tensor<f32>) {
    %v0 = stablehlo.add %p0, %p1 : tensor<f32>
    stablehlo.return %v0 : tensor<f32>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<f32>) -> (tensor<?x?xf32>) {
    %c2 = stablehlo.constant dense<2.0> : tensor<2xf32>
    %c3 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c4 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c5 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c6 = stablehlo.constant dense<0> : tensor<2x2xi32>
    // expected-error @below {{(I3): expects window_dimensions to be a 1-d tensor of integer type, got tensor<2xf32>}}
    %r:1 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%a0, %a1, %c2, %c3, %c4, %c5, %c6) {called_computations = [@body]} : (tensor<4x6xf32>, tensor<f32>, tensor<2xf32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2x2xi32>) -> (tensor<?x?xf32>)
    return %r#0 : tensor<?x?xf32>
  }
}

// -----

// window_strides has rank 0.
module {
  func.func private @body(%p0: tensor<f32>, %p1: tensor<f32>) -> (tensor<f32>) {
    %v0 = stablehlo.add %p0, %p1 : tensor<f32>
    stablehlo.return %v0 : tensor<f32>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<f32>) -> (tensor<?x?xf32>) {
    %c2 = stablehlo.constant dense<[2, 3]> : tensor<2xi32>
    %c3 = stablehlo.constant dense<1> : tensor<i32>
    %c4 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c5 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c6 = stablehlo.constant dense<0> : tensor<2x2xi32>
    // expected-error @below {{(I4): expects window_strides to be a 1-d tensor of integer type, got tensor<i32>}}
    %r:1 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%a0, %a1, %c2, %c3, %c4, %c5, %c6) {called_computations = [@body]} : (tensor<4x6xf32>, tensor<f32>, tensor<2xi32>, tensor<i32>, tensor<2xi32>, tensor<2xi32>, tensor<2x2xi32>) -> (tensor<?x?xf32>)
    return %r#0 : tensor<?x?xf32>
  }
}

// -----

// base_dilations has rank 2.
module {
  func.func private @body(%p0: tensor<f32>, %p1: tensor<f32>) -> (tensor<f32>) {
    %v0 = stablehlo.add %p0, %p1 : tensor<f32>
    stablehlo.return %v0 : tensor<f32>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<f32>) -> (tensor<?x?xf32>) {
    %c2 = stablehlo.constant dense<[2, 3]> : tensor<2xi32>
    %c3 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c4 = stablehlo.constant dense<1> : tensor<1x2xi32>
    %c5 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c6 = stablehlo.constant dense<0> : tensor<2x2xi32>
    // expected-error @below {{(I5): expects base_dilations to be a 1-d tensor of integer type, got tensor<1x2xi32>}}
    %r:1 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%a0, %a1, %c2, %c3, %c4, %c5, %c6) {called_computations = [@body]} : (tensor<4x6xf32>, tensor<f32>, tensor<2xi32>, tensor<2xi32>, tensor<1x2xi32>, tensor<2xi32>, tensor<2x2xi32>) -> (tensor<?x?xf32>)
    return %r#0 : tensor<?x?xf32>
  }
}

// -----

// window_dilations is boolean, which the spec does not count as integer.
module {
  func.func private @body(%p0: tensor<f32>, %p1: tensor<f32>) -> (tensor<f32>) {
    %v0 = stablehlo.add %p0, %p1 : tensor<f32>
    stablehlo.return %v0 : tensor<f32>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<f32>) -> (tensor<?x?xf32>) {
    %c2 = stablehlo.constant dense<[2, 3]> : tensor<2xi32>
    %c3 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c4 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c5 = stablehlo.constant dense<true> : tensor<2xi1>
    %c6 = stablehlo.constant dense<0> : tensor<2x2xi32>
    // expected-error @below {{(I6): expects window_dilations to be a 1-d tensor of integer type, got tensor<2xi1>}}
    %r:1 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%a0, %a1, %c2, %c3, %c4, %c5, %c6) {called_computations = [@body]} : (tensor<4x6xf32>, tensor<f32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi1>, tensor<2x2xi32>) -> (tensor<?x?xf32>)
    return %r#0 : tensor<?x?xf32>
  }
}

// -----

// padding has rank 1.
module {
  func.func private @body(%p0: tensor<f32>, %p1: tensor<f32>) -> (tensor<f32>) {
    %v0 = stablehlo.add %p0, %p1 : tensor<f32>
    stablehlo.return %v0 : tensor<f32>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<f32>) -> (tensor<?x?xf32>) {
    %c2 = stablehlo.constant dense<[2, 3]> : tensor<2xi32>
    %c3 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c4 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c5 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c6 = stablehlo.constant dense<0> : tensor<4xi32>
    // expected-error @below {{(I7): expects padding to be a 2-d tensor of integer type, got tensor<4xi32>}}
    %r:1 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%a0, %a1, %c2, %c3, %c4, %c5, %c6) {called_computations = [@body]} : (tensor<4x6xf32>, tensor<f32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<4xi32>) -> (tensor<?x?xf32>)
    return %r#0 : tensor<?x?xf32>
  }
}

// -----

// Six operands cannot be 2N + 5.
module {
  func.func private @body(%p0: tensor<f32>, %p1: tensor<f32>) -> (tensor<f32>) {
    %v0 = stablehlo.add %p0, %p1 : tensor<f32>
    stablehlo.return %v0 : tensor<f32>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<f32>) -> (tensor<?x?xf32>) {
    %c2 = stablehlo.constant dense<[2, 3]> : tensor<2xi32>
    %c3 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c4 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c5 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    // expected-error @below {{(arity): expects 2N + 5 operands (inputs, init_values, window_dimensions, window_strides, base_dilations, window_dilations, padding), got 6}}
    %r:1 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%a0, %a1, %c2, %c3, %c4, %c5) {called_computations = [@body]} : (tensor<4x6xf32>, tensor<f32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>) -> (tensor<?x?xf32>)
    return %r#0 : tensor<?x?xf32>
  }
}

// -----

// The result is a token.
module {
  func.func private @body(%p0: tensor<f32>, %p1: tensor<f32>) -> (tensor<f32>) {
    %v0 = stablehlo.add %p0, %p1 : tensor<f32>
    stablehlo.return %v0 : tensor<f32>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<f32>) -> (!stablehlo.token) {
    %c2 = stablehlo.constant dense<[2, 3]> : tensor<2xi32>
    %c3 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c4 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c5 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c6 = stablehlo.constant dense<0> : tensor<2x2xi32>
    // expected-error @below {{(O1): expects each of results to be a tensor, got !stablehlo.token}}
    %r:1 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%a0, %a1, %c2, %c3, %c4, %c5, %c6) {called_computations = [@body]} : (tensor<4x6xf32>, tensor<f32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2x2xi32>) -> (!stablehlo.token)
    return %r#0 : !stablehlo.token
  }
}

// -----

// reduce_window has no side effect.
module {
  func.func private @body(%p0: tensor<f32>, %p1: tensor<f32>) -> (tensor<f32>) {
    %v0 = stablehlo.add %p0, %p1 : tensor<f32>
    stablehlo.return %v0 : tensor<f32>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<f32>) -> (tensor<?x?xf32>) {
    %c2 = stablehlo.constant dense<[2, 3]> : tensor<2xi32>
    %c3 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c4 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c5 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c6 = stablehlo.constant dense<0> : tensor<2x2xi32>
    // expected-error @below {{(attribute): expects no side effect (has_side_effect)}}
    %r:1 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%a0, %a1, %c2, %c3, %c4, %c5, %c6) {called_computations = [@body], has_side_effect = true} : (tensor<4x6xf32>, tensor<f32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2x2xi32>) -> (tensor<?x?xf32>)
    return %r#0 : tensor<?x?xf32>
  }
}

// -----

// window_size is not an attribute of this op.
module {
  func.func private @body(%p0: tensor<f32>, %p1: tensor<f32>) -> (tensor<f32>) {
    %v0 = stablehlo.add %p0, %p1 : tensor<f32>
    stablehlo.return %v0 : tensor<f32>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<f32>) -> (tensor<?x?xf32>) {
    %c2 = stablehlo.constant dense<[2, 3]> : tensor<2xi32>
    %c3 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c4 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c5 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c6 = stablehlo.constant dense<0> : tensor<2x2xi32>
    // expected-error @below {{(attribute): expects no attribute named window_size}}
    %r:1 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%a0, %a1, %c2, %c3, %c4, %c5, %c6) {called_computations = [@body], window_size = 2} : (tensor<4x6xf32>, tensor<f32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2x2xi32>) -> (tensor<?x?xf32>)
    return %r#0 : tensor<?x?xf32>
  }
}

// -----

func.func @two_results_for_one_input(%x: tensor<4xf32>, %init: tensor<f32>, %w: tensor<1xi32>, %p: tensor<1x2xi32>) {
  // expected-error @below {{(arity): expects as many results as inputs}}
  %r:2 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%x, %init, %w, %w, %w, %w, %p)
      : (tensor<4xf32>, tensor<f32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>, tensor<1x2xi32>) -> (tensor<?xf32>, tensor<?xf32>)
  return
}
