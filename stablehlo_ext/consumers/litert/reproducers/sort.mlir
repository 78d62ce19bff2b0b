// args: [dense<[3, 1, 2]> : tensor<3xi32>]
// results: [dense<[1, 2, 3]> : tensor<3xi32>]
func.func @main(%x: tensor<3xi32>) -> tensor<3xi32> {
  %r = "stablehlo.sort"(%x) <{dimension = 0 : i64, is_stable = true}> ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %less = stablehlo.compare LT, %a, %b : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %less : tensor<i1>
  }) : (tensor<3xi32>) -> tensor<3xi32>
  return %r : tensor<3xi32>
}
