// RUN: stablehlo-ext-opt %s --split-input-file --verify-diagnostics
// The verdicts of these cases are model-labelled.

// One input and a body ending in stablehlo.return, as JAX emits it.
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
    %r:1 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%a0, %a1, %c2, %c3, %c4, %c5, %c6) {called_computations = [@body], api_version = 2 : i32} : (tensor<4x6xf32>, tensor<f32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2x2xi32>) -> (tensor<?x?xf32>)
    return %r#0 : tensor<?x?xf32>
  }
}

// -----

// Bounded dimensions are compatible with the computed shape.
module {
  func.func private @body(%p0: tensor<f32>, %p1: tensor<f32>) -> (tensor<f32>) {
    %v0 = stablehlo.add %p0, %p1 : tensor<f32>
    stablehlo.return %v0 : tensor<f32>
  }
  func.func @main(%a0: tensor<?x6xf32, #stablehlo.bounds<4, ?>>, %a1: tensor<f32>) -> (tensor<?x4xf32, #stablehlo.bounds<3, ?>>) {
    %c2 = stablehlo.constant dense<[2, 3]> : tensor<2xi32>
    %c3 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c4 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c5 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c6 = stablehlo.constant dense<0> : tensor<2x2xi32>
    %r:1 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%a0, %a1, %c2, %c3, %c4, %c5, %c6) {called_computations = [@body]} : (tensor<?x6xf32, #stablehlo.bounds<4, ?>>, tensor<f32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2x2xi32>) -> (tensor<?x4xf32, #stablehlo.bounds<3, ?>>)
    return %r#0 : tensor<?x4xf32, #stablehlo.bounds<3, ?>>
  }
}

// -----

// JAX builds the op with these default values present.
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
    %r:1 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%a0, %a1, %c2, %c3, %c4, %c5, %c6) {called_computations = [@body], api_version = 2 : i32, backend_config = "", has_side_effect = false} : (tensor<4x6xf32>, tensor<f32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2x2xi32>) -> (tensor<?x?xf32>)
    return %r#0 : tensor<?x?xf32>
  }
}

// -----

// A window larger than the input gives a dimension of size 0.
module {
  func.func private @body(%p0: tensor<f32>, %p1: tensor<f32>) -> (tensor<f32>) {
    %v0 = stablehlo.add %p0, %p1 : tensor<f32>
    stablehlo.return %v0 : tensor<f32>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<f32>) -> (tensor<0x4xf32>) {
    %c2 = stablehlo.constant dense<[5, 3]> : tensor<2xi32>
    %c3 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c4 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c5 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c6 = stablehlo.constant dense<0> : tensor<2x2xi32>
    %r:1 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%a0, %a1, %c2, %c3, %c4, %c5, %c6) {called_computations = [@body]} : (tensor<4x6xf32>, tensor<f32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2x2xi32>) -> (tensor<0x4xf32>)
    return %r#0 : tensor<0x4xf32>
  }
}

// -----

// The body may end in func.return.
module {
  func.func private @body(%p0: tensor<f32>, %p1: tensor<f32>) -> (tensor<f32>) {
    %v0 = stablehlo.add %p0, %p1 : tensor<f32>
    func.return %v0 : tensor<f32>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<f32>) -> (tensor<?x?xf32>) {
    %c2 = stablehlo.constant dense<[2, 3]> : tensor<2xi32>
    %c3 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c4 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c5 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c6 = stablehlo.constant dense<0> : tensor<2x2xi32>
    %r:1 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%a0, %a1, %c2, %c3, %c4, %c5, %c6) {called_computations = [@body]} : (tensor<4x6xf32>, tensor<f32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2x2xi32>) -> (tensor<?x?xf32>)
    return %r#0 : tensor<?x?xf32>
  }
}

// -----

// A sharding annotation does not change the meaning.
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
    // expected-warning @below {{(attribute): XLA's refiner skips an op with mhlo.sharding, so JAX cannot call this module}}
    %r:1 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%a0, %a1, %c2, %c3, %c4, %c5, %c6) {called_computations = [@body], mhlo.sharding = "{replicated}"} : (tensor<4x6xf32>, tensor<f32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2x2xi32>) -> (tensor<?x?xf32>)
    return %r#0 : tensor<?x?xf32>
  }
}

// -----

// The body is looked up in the nearest module, not the outer one.
module {
  func.func private @body() {
    return
  }
  module @inner {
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
      %r:1 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%a0, %a1, %c2, %c3, %c4, %c5, %c6) {called_computations = [@body]} : (tensor<4x6xf32>, tensor<f32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2x2xi32>) -> (tensor<?x?xf32>)
      return %r#0 : tensor<?x?xf32>
    }
  }
}

// -----

// Spec C13 and C16 let the body and results be wider than the input.
module {
  func.func private @body(%p0: tensor<f32>, %p1: tensor<f32>) -> (tensor<f32>) {
    %v0 = stablehlo.add %p0, %p1 : tensor<f32>
    stablehlo.return %v0 : tensor<f32>
  }
  func.func @main(%a0: tensor<4x6xbf16>, %a1: tensor<bf16>) -> (tensor<?x?xf32>) {
    %c2 = stablehlo.constant dense<[2, 3]> : tensor<2xi32>
    %c3 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c4 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c5 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c6 = stablehlo.constant dense<0> : tensor<2x2xi32>
    // expected-warning @below {{(C13): expects reducer to be no wider than inputs, or XLA will not refine it, got inputs: (tensor<4x6xbf16>), reducer: @body (tensor<f32>, tensor<f32>) -> tensor<f32>}}
    %r:1 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%a0, %a1, %c2, %c3, %c4, %c5, %c6) {called_computations = [@body]} : (tensor<4x6xbf16>, tensor<bf16>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2x2xi32>) -> (tensor<?x?xf32>)
    return %r#0 : tensor<?x?xf32>
  }
}

// -----

// A window that is not a constant cannot be checked and is allowed.
module {
  func.func private @body(%p0: tensor<f32>, %p1: tensor<f32>) -> (tensor<f32>) {
    %v0 = stablehlo.add %p0, %p1 : tensor<f32>
    stablehlo.return %v0 : tensor<f32>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<f32>, %a2: tensor<2xi32>) -> (tensor<?x?xf32>) {
    %c3 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c4 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c5 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c6 = stablehlo.constant dense<0> : tensor<2x2xi32>
    %r:1 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%a0, %a1, %a2, %c3, %c4, %c5, %c6) {called_computations = [@body]} : (tensor<4x6xf32>, tensor<f32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2x2xi32>) -> (tensor<?x?xf32>)
    return %r#0 : tensor<?x?xf32>
  }
}

// -----

// A window operand of dynamic length may still equal the rank at run time.
module {
  func.func private @body(%p0: tensor<f32>, %p1: tensor<f32>) -> (tensor<f32>) {
    %v0 = stablehlo.add %p0, %p1 : tensor<f32>
    stablehlo.return %v0 : tensor<f32>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<f32>, %a2: tensor<?xi32>) -> (tensor<?x?xf32>) {
    %c3 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c4 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c5 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c6 = stablehlo.constant dense<0> : tensor<2x2xi32>
    %r:1 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%a0, %a1, %a2, %c3, %c4, %c5, %c6) {called_computations = [@body]} : (tensor<4x6xf32>, tensor<f32>, tensor<?xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2x2xi32>) -> (tensor<?x?xf32>)
    return %r#0 : tensor<?x?xf32>
  }
}

// -----

// Stride, both dilations and negative padding give exactly 3x2 windows.
module {
  func.func private @body(%p0: tensor<f32>, %p1: tensor<f32>) -> (tensor<f32>) {
    %v0 = stablehlo.add %p0, %p1 : tensor<f32>
    stablehlo.return %v0 : tensor<f32>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<f32>) -> (tensor<3x2xf32>) {
    %c2 = stablehlo.constant dense<[2, 3]> : tensor<2xi32>
    %c3 = stablehlo.constant dense<[3, 2]> : tensor<2xi64>
    %c4 = stablehlo.constant dense<[2, 1]> : tensor<2xi64>
    %c5 = stablehlo.constant dense<[1, 2]> : tensor<2xi64>
    %c6 = stablehlo.constant dense<[[1, 0], [-1, 2]]> : tensor<2x2xi64>
    %r:1 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%a0, %a1, %c2, %c3, %c4, %c5, %c6) {called_computations = [@body]} : (tensor<4x6xf32>, tensor<f32>, tensor<2xi32>, tensor<2xi64>, tensor<2xi64>, tensor<2xi64>, tensor<2x2xi64>) -> (tensor<3x2xf32>)
    return %r#0 : tensor<3x2xf32>
  }
}

// -----

// No rule in XLA's contract needs the rank of the input to be known.
module {
  func.func private @body(%p0: tensor<f32>, %p1: tensor<f32>) -> (tensor<f32>) {
    %v0 = stablehlo.add %p0, %p1 : tensor<f32>
    stablehlo.return %v0 : tensor<f32>
  }
  func.func @main(%a0: tensor<*xf32>, %a1: tensor<f32>) -> (tensor<*xf32>) {
    %c2 = stablehlo.constant dense<[2, 3]> : tensor<2xi32>
    %c3 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c4 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c5 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c6 = stablehlo.constant dense<0> : tensor<2x2xi32>
    %r:1 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%a0, %a1, %c2, %c3, %c4, %c5, %c6) {called_computations = [@body]} : (tensor<*xf32>, tensor<f32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2x2xi32>) -> (tensor<*xf32>)
    return %r#0 : tensor<*xf32>
  }
}

// -----

// Two inputs may differ in element type.
module {
  func.func private @body(%p0: tensor<f32>, %p1: tensor<i32>, %p2: tensor<f32>, %p3: tensor<i32>) -> (tensor<f32>, tensor<i32>) {
    %v0 = stablehlo.add %p0, %p2 : tensor<f32>
    %v1 = stablehlo.add %p1, %p3 : tensor<i32>
    stablehlo.return %v0, %v1 : tensor<f32>, tensor<i32>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<4x6xi32>, %a2: tensor<f32>, %a3: tensor<i32>) -> (tensor<?x?xf32>, tensor<?x?xi32>) {
    %c4 = stablehlo.constant dense<[2, 3]> : tensor<2xi32>
    %c5 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c6 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c7 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c8 = stablehlo.constant dense<0> : tensor<2x2xi32>
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%a0, %a1, %a2, %a3, %c4, %c5, %c6, %c7, %c8) {called_computations = [@body]} : (tensor<4x6xf32>, tensor<4x6xi32>, tensor<f32>, tensor<i32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2x2xi32>) -> (tensor<?x?xf32>, tensor<?x?xi32>)
    return %r#0, %r#1 : tensor<?x?xf32>, tensor<?x?xi32>
  }
}

// -----

// A dynamic dimension is compatible with a static one.
module {
  func.func private @body(%p0: tensor<f32>, %p1: tensor<i32>, %p2: tensor<f32>, %p3: tensor<i32>) -> (tensor<f32>, tensor<i32>) {
    %v0 = stablehlo.add %p0, %p2 : tensor<f32>
    %v1 = stablehlo.add %p1, %p3 : tensor<i32>
    stablehlo.return %v0, %v1 : tensor<f32>, tensor<i32>
  }
  func.func @main(%a0: tensor<?x6xf32>, %a1: tensor<4x6xi32>, %a2: tensor<f32>, %a3: tensor<i32>) -> (tensor<?x?xf32>, tensor<?x?xi32>) {
    %c4 = stablehlo.constant dense<[2, 3]> : tensor<2xi32>
    %c5 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c6 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c7 = stablehlo.constant dense<[1, 1]> : tensor<2xi32>
    %c8 = stablehlo.constant dense<0> : tensor<2x2xi32>
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%a0, %a1, %a2, %a3, %c4, %c5, %c6, %c7, %c8) {called_computations = [@body]} : (tensor<?x6xf32>, tensor<4x6xi32>, tensor<f32>, tensor<i32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2x2xi32>) -> (tensor<?x?xf32>, tensor<?x?xi32>)
    return %r#0, %r#1 : tensor<?x?xf32>, tensor<?x?xi32>
  }
}
