// RUN: stablehlo-ext-opt %s --split-input-file --verify-diagnostics
// The verdicts of these cases are model-labelled.

// Values and indices with the four operands and k that XLA's contract lists.
module {
  func.func private @cmp(%p0: tensor<f32>, %p1: tensor<f32>, %p2: tensor<i32>, %p3: tensor<i32>) -> (tensor<i1>) {
    %v0 = stablehlo.compare GT, %p0, %p1 : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %v0 : tensor<i1>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<4x6xi32>, %a2: tensor<f32>, %a3: tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    %c4 = stablehlo.constant dense<2> : tensor<i32>
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_approx_top_k(%a0, %a1, %a2, %a3, %c4) {called_computations = [@cmp], mhlo.backend_config = {aggregate_to_topk = true, recall_target = 0.95 : f32, reduction_dim = 1 : i64, reduction_input_size_override = -1 : i64}} : (tensor<4x6xf32>, tensor<4x6xi32>, tensor<f32>, tensor<i32>, tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}

// -----

// The reduced dimension may be bounded.
module {
  func.func private @cmp(%p0: tensor<f32>, %p1: tensor<f32>, %p2: tensor<i32>, %p3: tensor<i32>) -> (tensor<i1>) {
    %v0 = stablehlo.compare GT, %p0, %p1 : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %v0 : tensor<i1>
  }
  func.func @main(%a0: tensor<4x?xf32, #stablehlo.bounds<?, 6>>, %a1: tensor<4x?xi32, #stablehlo.bounds<?, 6>>, %a2: tensor<f32>, %a3: tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    %c4 = stablehlo.constant dense<2> : tensor<i32>
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_approx_top_k(%a0, %a1, %a2, %a3, %c4) {called_computations = [@cmp], mhlo.backend_config = {aggregate_to_topk = true, recall_target = 0.95 : f32, reduction_dim = 1 : i64, reduction_input_size_override = -1 : i64}} : (tensor<4x?xf32, #stablehlo.bounds<?, 6>>, tensor<4x?xi32, #stablehlo.bounds<?, 6>>, tensor<f32>, tensor<i32>, tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}

// -----

// JAX builds the op with api_version 1 and these defaults present.
module {
  func.func private @cmp(%p0: tensor<f32>, %p1: tensor<f32>, %p2: tensor<i32>, %p3: tensor<i32>) -> (tensor<i1>) {
    %v0 = stablehlo.compare GT, %p0, %p1 : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %v0 : tensor<i1>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<4x6xi32>, %a2: tensor<f32>, %a3: tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    %c4 = stablehlo.constant dense<2> : tensor<i32>
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_approx_top_k(%a0, %a1, %a2, %a3, %c4) {called_computations = [@cmp], mhlo.backend_config = {aggregate_to_topk = true, recall_target = 0.95 : f32, reduction_dim = 1 : i64, reduction_input_size_override = -1 : i64}, api_version = 1 : i32, backend_config = "", has_side_effect = false} : (tensor<4x6xf32>, tensor<4x6xi32>, tensor<f32>, tensor<i32>, tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}

// -----

// A dynamic output dimension is compatible with a static input one.
module {
  func.func private @cmp(%p0: tensor<f32>, %p1: tensor<f32>, %p2: tensor<i32>, %p3: tensor<i32>) -> (tensor<i1>) {
    %v0 = stablehlo.compare GT, %p0, %p1 : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %v0 : tensor<i1>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<4x6xi32>, %a2: tensor<f32>, %a3: tensor<i32>) -> (tensor<?x?xf32>, tensor<?x?xi32>) {
    %c4 = stablehlo.constant dense<2> : tensor<i32>
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_approx_top_k(%a0, %a1, %a2, %a3, %c4) {called_computations = [@cmp], mhlo.backend_config = {aggregate_to_topk = true, recall_target = 0.95 : f32, reduction_dim = 1 : i64, reduction_input_size_override = -1 : i64}} : (tensor<4x6xf32>, tensor<4x6xi32>, tensor<f32>, tensor<i32>, tensor<i32>) -> (tensor<?x?xf32>, tensor<?x?xi32>)
    return %r#0, %r#1 : tensor<?x?xf32>, tensor<?x?xi32>
  }
}

// -----

// JAX appends one shape operand per result.
module {
  func.func private @cmp(%p0: tensor<f32>, %p1: tensor<f32>, %p2: tensor<i32>, %p3: tensor<i32>) -> (tensor<i1>) {
    %v0 = stablehlo.compare GT, %p0, %p1 : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %v0 : tensor<i1>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<4x6xi32>, %a2: tensor<f32>, %a3: tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    %c4 = stablehlo.constant dense<2> : tensor<i32>
    %c5 = stablehlo.constant dense<[4, 2]> : tensor<2xi32>
    %c6 = stablehlo.constant dense<[4, 2]> : tensor<2xi32>
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_approx_top_k(%a0, %a1, %a2, %a3, %c4, %c5, %c6) {called_computations = [@cmp], mhlo.backend_config = {aggregate_to_topk = true, recall_target = 0.95 : f32, reduction_dim = 1 : i64, reduction_input_size_override = -1 : i64}, indices_of_shape_operands = dense<[5, 6]> : tensor<2xi64>} : (tensor<4x6xf32>, tensor<4x6xi32>, tensor<f32>, tensor<i32>, tensor<i32>, tensor<2xi32>, tensor<2xi32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}

// -----

// The comparator is looked up in the nearest module.
module {
  module @inner {
    func.func private @cmp(%p0: tensor<f32>, %p1: tensor<f32>, %p2: tensor<i32>, %p3: tensor<i32>) -> (tensor<i1>) {
      %v0 = stablehlo.compare GT, %p0, %p1 : (tensor<f32>, tensor<f32>) -> tensor<i1>
      stablehlo.return %v0 : tensor<i1>
    }
    func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<4x6xi32>, %a2: tensor<f32>, %a3: tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
      %c4 = stablehlo.constant dense<2> : tensor<i32>
      %r:2 = stablehlo.custom_call @stablehlo.dynamic_approx_top_k(%a0, %a1, %a2, %a3, %c4) {called_computations = [@cmp], mhlo.backend_config = {aggregate_to_topk = true, recall_target = 0.95 : f32, reduction_dim = 1 : i64, reduction_input_size_override = -1 : i64}} : (tensor<4x6xf32>, tensor<4x6xi32>, tensor<f32>, tensor<i32>, tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
      return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
    }
  }
}

// -----

// XLA's contract requires no key but reduction_dim.
module {
  func.func private @cmp(%p0: tensor<f32>, %p1: tensor<f32>, %p2: tensor<i32>, %p3: tensor<i32>) -> (tensor<i1>) {
    %v0 = stablehlo.compare GT, %p0, %p1 : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %v0 : tensor<i1>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<4x6xi32>, %a2: tensor<f32>, %a3: tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    %c4 = stablehlo.constant dense<2> : tensor<i32>
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_approx_top_k(%a0, %a1, %a2, %a3, %c4) {called_computations = [@cmp], mhlo.backend_config = {reduction_dim = 1 : i64}} : (tensor<4x6xf32>, tensor<4x6xi32>, tensor<f32>, tensor<i32>, tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}

// -----

// The results may be static.
module {
  func.func private @cmp(%p0: tensor<f32>, %p1: tensor<f32>, %p2: tensor<i32>, %p3: tensor<i32>) -> (tensor<i1>) {
    %v0 = stablehlo.compare GT, %p0, %p1 : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %v0 : tensor<i1>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<4x6xi32>, %a2: tensor<f32>, %a3: tensor<i32>) -> (tensor<4x2xf32>, tensor<4x2xi32>) {
    %c4 = stablehlo.constant dense<2> : tensor<i32>
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_approx_top_k(%a0, %a1, %a2, %a3, %c4) {called_computations = [@cmp], mhlo.backend_config = {aggregate_to_topk = true, recall_target = 0.95 : f32, reduction_dim = 1 : i64, reduction_input_size_override = -1 : i64}, api_version = 2 : i32} : (tensor<4x6xf32>, tensor<4x6xi32>, tensor<f32>, tensor<i32>, tensor<i32>) -> (tensor<4x2xf32>, tensor<4x2xi32>)
    return %r#0, %r#1 : tensor<4x2xf32>, tensor<4x2xi32>
  }
}

// -----

// Without aggregation the outputs need not have k entries.
module {
  func.func private @cmp(%p0: tensor<f32>, %p1: tensor<f32>, %p2: tensor<i32>, %p3: tensor<i32>) -> (tensor<i1>) {
    %v0 = stablehlo.compare GT, %p0, %p1 : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %v0 : tensor<i1>
  }
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<4x6xi32>, %a2: tensor<f32>, %a3: tensor<i32>) -> (tensor<4x2xf32>, tensor<4x2xi32>) {
    %c4 = stablehlo.constant dense<1> : tensor<i32>
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_approx_top_k(%a0, %a1, %a2, %a3, %c4) {called_computations = [@cmp], mhlo.backend_config = {aggregate_to_topk = false, recall_target = 0.95 : f32, reduction_dim = 1 : i64, reduction_input_size_override = -1 : i64}, api_version = 2 : i32} : (tensor<4x6xf32>, tensor<4x6xi32>, tensor<f32>, tensor<i32>, tensor<i32>) -> (tensor<4x2xf32>, tensor<4x2xi32>)
    return %r#0, %r#1 : tensor<4x2xf32>, tensor<4x2xi32>
  }
}
