// RUN: stablehlo-ext-opt %s --split-input-file --verify-diagnostics
// The verdicts of these cases are model-labelled.

// backend_config must be empty.
module {
  func.func @main(%a0: tensor<4x6xf32>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    %c1 = stablehlo.constant dense<2> : tensor<i32>
    // expected-error @below {{(attribute): expects an empty backend_config}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_top_k(%a0, %c1) {backend_config = "x"} : (tensor<4x6xf32>, tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}

// -----

// The leading dimension changes from 4 to 5.
module {
  func.func @main(%a0: tensor<4x6xf32>) -> (tensor<5x?xf32>, tensor<5x?xi32>) {
    %c1 = stablehlo.constant dense<2> : tensor<i32>
    // expected-error @below {{(C1): expects shape(values)[:-1] = shape(operand)[:-1], got operand: tensor<4x6xf32>, values: tensor<5x?xf32>}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_top_k(%a0, %c1) : (tensor<4x6xf32>, tensor<i32>) -> (tensor<5x?xf32>, tensor<5x?xi32>)
    return %r#0, %r#1 : tensor<5x?xf32>, tensor<5x?xi32>
  }
}

// -----

// values is f16 and the operand f32.
module {
  func.func @main(%a0: tensor<4x6xf32>) -> (tensor<4x?xf16>, tensor<4x?xi32>) {
    %c1 = stablehlo.constant dense<2> : tensor<i32>
    // expected-error @below {{(C2): expects element_type(values) = element_type(operand), got operand: tensor<4x6xf32>, values: tensor<4x?xf16>}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_top_k(%a0, %c1) : (tensor<4x6xf32>, tensor<i32>) -> (tensor<4x?xf16>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf16>, tensor<4x?xi32>
  }
}

// -----

// k exceeds the bound of the last dimension.
module {
  func.func @main(%a0: tensor<4x?xf32, #stablehlo.bounds<?, 6>>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    %c1 = stablehlo.constant dense<7> : tensor<i32>
    // expected-error @below {{(C3): expects k <= shape(operand)[-1], got operand: tensor<4x?xf32, #stablehlo.bounds<?, 6>>, k: tensor<i32> = 7}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_top_k(%a0, %c1) : (tensor<4x?xf32, #stablehlo.bounds<?, 6>>, tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}

// -----

// The constant k is 7 and the last dimension 6.
module {
  func.func @main(%a0: tensor<4x6xf32>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    %c1 = stablehlo.constant dense<7> : tensor<i32>
    // expected-error @below {{(C3): expects k <= shape(operand)[-1], got operand: tensor<4x6xf32>, k: tensor<i32> = 7}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_top_k(%a0, %c1) : (tensor<4x6xf32>, tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}

// -----

// k is 2 and values has 3 (XLA's contract has no label for this; c3 is nearest).
module {
  func.func @main(%a0: tensor<4x6xf32>) -> (tensor<4x3xf32>, tensor<4x3xi32>) {
    %c1 = stablehlo.constant dense<2> : tensor<i32>
    // expected-error @below {{(C3): expects k = shape(values)[-1] = shape(indices)[-1], got k: tensor<i32> = 2, values: tensor<4x3xf32>, indices: tensor<4x3xi32>}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_top_k(%a0, %c1) : (tensor<4x6xf32>, tensor<i32>) -> (tensor<4x3xf32>, tensor<4x3xi32>)
    return %r#0, %r#1 : tensor<4x3xf32>, tensor<4x3xi32>
  }
}

// -----

// The shape operands say 5 entries, and k is 2.
module {
  func.func @main(%a0: tensor<4x6xf32>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    %c1 = stablehlo.constant dense<2> : tensor<i32>
    %s = stablehlo.constant dense<[4, 5]> : tensor<2xi32>
    // expected-error @below {{(C3): expects k = shape(values)[-1] = shape(indices)[-1], got k: tensor<i32> = 2, values: tensor<4x?xf32>, indices: tensor<4x?xi32>, result_shapes: (tensor<2xi32> = [4, 5], tensor<2xi32> = [4, 5])}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_top_k(%a0, %c1, %s, %s) {indices_of_shape_operands = dense<[2, 3]> : tensor<2xi64>, api_version = 2 : i32} : (tensor<4x6xf32>, tensor<i32>, tensor<2xi32>, tensor<2xi32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}

// -----

// values has 7 of 6 elements.
module {
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<i32>) -> (tensor<4x7xf32>, tensor<4x7xi32>) {
    // expected-error @below {{(C3): expects shape(values)[-1] <= shape(operand)[-1], got operand: tensor<4x6xf32>, values: tensor<4x7xf32>}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_top_k(%a0, %a1) : (tensor<4x6xf32>, tensor<i32>) -> (tensor<4x7xf32>, tensor<4x7xi32>)
    return %r#0, %r#1 : tensor<4x7xf32>, tensor<4x7xi32>
  }
}

// -----

// An unsigned k of 200 is too large, and not negative.
module {
  func.func @main(%a0: tensor<4x6xf32>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    %c1 = stablehlo.constant dense<200> : tensor<ui8>
    // expected-error @below {{(C3): expects k <= shape(operand)[-1], got operand: tensor<4x6xf32>, k: tensor<ui8> = 200}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_top_k(%a0, %c1) {api_version = 2 : i32} : (tensor<4x6xf32>, tensor<ui8>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}

// -----

// indices has 3 columns and values 2.
module {
  func.func @main(%a0: tensor<4x6xf32>) -> (tensor<4x2xf32>, tensor<4x3xi32>) {
    %c1 = stablehlo.constant dense<2> : tensor<i32>
    // expected-error @below {{(C4): expects shape(indices) = shape(values), got values: tensor<4x2xf32>, indices: tensor<4x3xi32>}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_top_k(%a0, %c1) : (tensor<4x6xf32>, tensor<i32>) -> (tensor<4x2xf32>, tensor<4x3xi32>)
    return %r#0, %r#1 : tensor<4x2xf32>, tensor<4x3xi32>
  }
}

// -----

// The operand has 4 rows and indices 5, though values says nothing.
module {
  func.func @main(%a0: tensor<4x6xf32>) -> (tensor<?x?xf32>, tensor<5x?xi32>) {
    %c1 = stablehlo.constant dense<2> : tensor<i32>
    // expected-error @below {{(C4): expects shape(indices)[:-1] = shape(operand)[:-1], got operand: tensor<4x6xf32>, indices: tensor<5x?xi32>}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_top_k(%a0, %c1) {api_version = 2 : i32} : (tensor<4x6xf32>, tensor<i32>) -> (tensor<?x?xf32>, tensor<5x?xi32>)
    return %r#0, %r#1 : tensor<?x?xf32>, tensor<5x?xi32>
  }
}

// -----

// The operand is complex (values must follow it, so the input is blamed first).
module {
  func.func @main(%a0: tensor<4x6xcomplex<f32>>) -> (tensor<4x?xcomplex<f32>>, tensor<4x?xi32>) {
    %c1 = stablehlo.constant dense<2> : tensor<i32>
    // expected-error @below {{(I1): expects operand to be a tensor of boolean, integer or floating-point type with rank 1 or more, got tensor<4x6xcomplex<f32>>}}
    // expected-error @below {{(O1): expects values to be a tensor of boolean, integer or floating-point type with rank 1 or more, got tensor<4x?xcomplex<f32>>}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_top_k(%a0, %c1) : (tensor<4x6xcomplex<f32>>, tensor<i32>) -> (tensor<4x?xcomplex<f32>>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xcomplex<f32>>, tensor<4x?xi32>
  }
}

// -----

// A scalar has no last dimension.
module {
  func.func @main(%a0: tensor<f32>) -> (tensor<?xf32>, tensor<?xi32>) {
    %c1 = stablehlo.constant dense<2> : tensor<i32>
    // expected-error @below {{(I1): expects operand to be a tensor of boolean, integer or floating-point type with rank 1 or more, got tensor<f32>}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_top_k(%a0, %c1) : (tensor<f32>, tensor<i32>) -> (tensor<?xf32>, tensor<?xi32>)
    return %r#0, %r#1 : tensor<?xf32>, tensor<?xi32>
  }
}

// -----

// The constraints index the last dimension, which needs a rank.
module {
  func.func @main(%a0: tensor<*xf32>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    %c1 = stablehlo.constant dense<2> : tensor<i32>
    // expected-error @below {{(I1): expects operand to be a tensor of boolean, integer or floating-point type with rank 1 or more, got tensor<*xf32>}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_top_k(%a0, %c1) : (tensor<*xf32>, tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}

// -----

// k is floating point.
module {
  func.func @main(%a0: tensor<4x6xf32>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    %c1 = stablehlo.constant dense<2.0> : tensor<f32>
    // expected-error @below {{(I2): expects k to be a 0-d tensor of integer type, got tensor<f32>}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_top_k(%a0, %c1) : (tensor<4x6xf32>, tensor<f32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}

// -----

// The constant k is -1, which cannot be a size.
module {
  func.func @main(%a0: tensor<4x6xf32>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    %c1 = stablehlo.constant dense<-1> : tensor<i32>
    // expected-error @below {{(I2): expects k >= 0, got k: tensor<i32> = -1}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_top_k(%a0, %c1) : (tensor<4x6xf32>, tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}

// -----

// k is missing.
module {
  func.func @main(%a0: tensor<4x6xf32>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    // expected-error @below {{(arity): expects 2 operands (operand, k), got 1}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_top_k(%a0) : (tensor<4x6xf32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}

// -----

// The constraints index the last dimension of values, which needs a rank.
module {
  func.func @main(%a0: tensor<4x6xf32>) -> (tensor<*xf32>, tensor<4x?xi32>) {
    %c1 = stablehlo.constant dense<2> : tensor<i32>
    // expected-error @below {{(O1): expects values to be a tensor of boolean, integer or floating-point type with rank 1 or more, got tensor<*xf32>}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_top_k(%a0, %c1) : (tensor<4x6xf32>, tensor<i32>) -> (tensor<*xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<*xf32>, tensor<4x?xi32>
  }
}

// -----

// The indices have the wrong type, and the values are still held to k.
module {
  func.func @main(%a0: tensor<4x6xf32>) -> (tensor<4x3xf32>, tensor<4x3xi64>) {
    %c1 = stablehlo.constant dense<2> : tensor<i32>
    // expected-error @below {{(O2): expects indices to be a tensor of i32 type with rank 1 or more, got tensor<4x3xi64>}}
    // expected-error @below {{(C3): expects k = shape(values)[-1] = shape(indices)[-1], got k: tensor<i32> = 2, values: tensor<4x3xf32>, indices: missing or invalid}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_top_k(%a0, %c1) : (tensor<4x6xf32>, tensor<i32>) -> (tensor<4x3xf32>, tensor<4x3xi64>)
    return %r#0, %r#1 : tensor<4x3xf32>, tensor<4x3xi64>
  }
}

// -----

// indices is i64.
module {
  func.func @main(%a0: tensor<4x6xf32>) -> (tensor<4x?xf32>, tensor<4x?xi64>) {
    %c1 = stablehlo.constant dense<2> : tensor<i32>
    // expected-error @below {{(O2): expects indices to be a tensor of i32 type with rank 1 or more, got tensor<4x?xi64>}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_top_k(%a0, %c1) : (tensor<4x6xf32>, tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi64>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi64>
  }
}

// -----

// indices is missing.
module {
  func.func @main(%a0: tensor<4x6xf32>) -> (tensor<4x?xf32>) {
    %c1 = stablehlo.constant dense<2> : tensor<i32>
    // expected-error @below {{(arity): expects 2 results (values, indices), got 1}}
    %r:1 = stablehlo.custom_call @stablehlo.dynamic_top_k(%a0, %c1) : (tensor<4x6xf32>, tensor<i32>) -> (tensor<4x?xf32>)
    return %r#0 : tensor<4x?xf32>
  }
}

// -----

// is_stable is a complex literal, which the bindings cannot even return.
module {
  func.func @main(%a0: tensor<4x?xf32, #stablehlo.bounds<?, 6>>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    %c1 = stablehlo.constant dense<2> : tensor<i32>
    // expected-error @below {{(attribute): expects is_stable to be a boolean, if present, got is_stable: dense<(1.000000e+00,2.000000e+00)> : tensor<complex<f32>>}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_top_k(%a0, %c1) {is_stable = dense<(1.0, 2.0)> : tensor<complex<f32>>} : (tensor<4x?xf32, #stablehlo.bounds<?, 6>>, tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}

// -----

// k is an operand and not an attribute.
module {
  func.func @main(%a0: tensor<4x6xf32>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    %c1 = stablehlo.constant dense<2> : tensor<i32>
    // expected-error @below {{(attribute): expects no attribute named k}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_top_k(%a0, %c1) {k = 2} : (tensor<4x6xf32>, tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}
