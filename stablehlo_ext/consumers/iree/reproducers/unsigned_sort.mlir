// args: [dense<[4000000000, 1]> : tensor<2xui32>]
// results: [dense<[1, 4000000000]> : tensor<2xui32>]
func.func @main(%x: tensor<2xui32>) -> tensor<2xui32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %four = stablehlo.constant dense<4> : tensor<i32>
  %r:2 = stablehlo.while(%i = %zero, %y = %x) : tensor<i32>, tensor<2xui32>
  cond {
    %more = stablehlo.compare LT, %i, %four : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %sorted = "stablehlo.sort"(%y) <{dimension = 0 : i64, is_stable = true}> ({
    ^bb0(%a: tensor<ui32>, %b: tensor<ui32>):
      %less = stablehlo.compare LT, %a, %b : (tensor<ui32>, tensor<ui32>) -> tensor<i1>
      stablehlo.return %less : tensor<i1>
    }) : (tensor<2xui32>) -> tensor<2xui32>
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next, %sorted : tensor<i32>, tensor<2xui32>
  }
  return %r#1 : tensor<2xui32>
}
