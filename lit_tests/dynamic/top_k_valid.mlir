// RUN: stablehlo-ext-opt %s --split-input-file --verify-diagnostics
// The verdicts of these cases are model-labelled.

// The form JAX emits.
module {
  func.func @main(%a0: tensor<4x6xf32>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    %c1 = stablehlo.constant dense<2> : tensor<i32>
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_top_k(%a0, %c1) {api_version = 2 : i32} : (tensor<4x6xf32>, tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}

// -----

// JAX emits this for top_k of a boolean array.
module {
  func.func @main(%a0: tensor<4x6xi1>) -> (tensor<4x?xi1>, tensor<4x?xi32>) {
    %c1 = stablehlo.constant dense<2> : tensor<i32>
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_top_k(%a0, %c1) : (tensor<4x6xi1>, tensor<i32>) -> (tensor<4x?xi1>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xi1>, tensor<4x?xi32>
  }
}

// -----

// k is within the bound of the last dimension.
module {
  func.func @main(%a0: tensor<4x?xf32, #stablehlo.bounds<?, 6>>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    %c1 = stablehlo.constant dense<2> : tensor<i32>
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_top_k(%a0, %c1) : (tensor<4x?xf32, #stablehlo.bounds<?, 6>>, tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}

// -----

// JAX builds the op with these default values present.
module {
  func.func @main(%a0: tensor<4x6xf32>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    %c1 = stablehlo.constant dense<2> : tensor<i32>
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_top_k(%a0, %c1) {api_version = 2 : i32, backend_config = "", has_side_effect = false, called_computations = []} : (tensor<4x6xf32>, tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}

// -----

// JAX adds frontend attributes under set_xla_metadata.
module {
  func.func @main(%a0: tensor<4x6xf32>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    %c1 = stablehlo.constant dense<2> : tensor<i32>
    // expected-warning @below {{(attribute): XLA's refiner skips an op with mhlo.frontend_attributes, so JAX cannot call this module}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_top_k(%a0, %c1) {mhlo.frontend_attributes = {tag = "x"}} : (tensor<4x6xf32>, tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}

// -----

// k may equal the last dimension.
module {
  func.func @main(%a0: tensor<6xui8>) -> (tensor<6xui8>, tensor<6xi32>) {
    %c1 = stablehlo.constant dense<6> : tensor<i64>
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_top_k(%a0, %c1) : (tensor<6xui8>, tensor<i64>) -> (tensor<6xui8>, tensor<6xi32>)
    return %r#0, %r#1 : tensor<6xui8>, tensor<6xi32>
  }
}

// -----

// k need not be a constant.
module {
  func.func @main(%a0: tensor<4x6xf32>, %a1: tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_top_k(%a0, %a1) : (tensor<4x6xf32>, tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}

// -----

// The op may sit in a nested module.
module {
  module @inner {
    func.func @main(%a0: tensor<4x6xf32>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
      %c1 = stablehlo.constant dense<2> : tensor<i32>
      %r:2 = stablehlo.custom_call @stablehlo.dynamic_top_k(%a0, %c1) : (tensor<4x6xf32>, tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
      return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
    }
  }
}

// -----

// A sharding annotation does not change the meaning.
module {
  sdy.mesh @mesh = <["x"=2]>
  func.func @main(%a0: tensor<4x6xf32>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    %c1 = stablehlo.constant dense<2> : tensor<i32>
    // expected-warning @below {{(attribute): XLA's refiner skips an op with sdy.sharding, so JAX cannot call this module}}
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_top_k(%a0, %c1) {sdy.sharding = #sdy.sharding_per_value<[<@mesh, [{}, {}]>, <@mesh, [{}, {}]>]>} : (tensor<4x6xf32>, tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}

// -----

// JAX adds is_stable.
module {
  func.func @main(%a0: tensor<4x?xf32, #stablehlo.bounds<?, 6>>) -> (tensor<4x?xf32>, tensor<4x?xi32>) {
    %c1 = stablehlo.constant dense<2> : tensor<i32>
    %r:2 = stablehlo.custom_call @stablehlo.dynamic_top_k(%a0, %c1) {is_stable = false} : (tensor<4x?xf32, #stablehlo.bounds<?, 6>>, tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)
    return %r#0, %r#1 : tensor<4x?xf32>, tensor<4x?xi32>
  }
}
