// args: [dense<[3.0, 1.0, 2.0]> : tensor<3xf32>, dense<[7, 8, 9]> : tensor<3xi32>]
// results: [dense<[8, 9, 7]> : tensor<3xi32>]
func.func @main(%keys: tensor<?xf32>, %values: tensor<?xi32>) -> tensor<?xi32> {
  %negated = stablehlo.negate %keys : tensor<?xf32>
  %r:2 = "stablehlo.sort"(%negated, %values) <{dimension = 0 : i64, is_stable = true}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>, %c: tensor<i32>, %d: tensor<i32>):
    %first = stablehlo.compare GT, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %first : tensor<i1>
  }) : (tensor<?xf32>, tensor<?xi32>) -> (tensor<?xf32>, tensor<?xi32>)
  return %r#1 : tensor<?xi32>
}
