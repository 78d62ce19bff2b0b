// MLIR's own verifier passes this module.
func.func @main(%x: tensor<2x4xf32>, %k: tensor<i32>) -> tensor<2x5xf16> {
  %top:2 = stablehlo.custom_call @stablehlo.dynamic_top_k(%x, %k)
      : (tensor<2x4xf32>, tensor<i32>) -> (tensor<2x5xf16>, tensor<2x5xi32>)
  return %top#0 : tensor<2x5xf16>
}
