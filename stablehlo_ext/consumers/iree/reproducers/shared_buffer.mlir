// args: [dense<[1, 2, 3]> : tensor<3xi32>]
// results: [dense<[-1, -2, -3]> : tensor<3xi32>]
func.func @main(%x: tensor<3xi32>) -> tensor<3xi32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %three = stablehlo.constant dense<3> : tensor<i32>
  %gap = stablehlo.constant dense<0> : tensor<1xi32>
  %y = stablehlo.negate %x : tensor<3xi32>
  %r:2 = stablehlo.while(%i = %zero, %total = %x) : tensor<i32>, tensor<3xi32>
  cond {
    %more = stablehlo.compare LT, %i, %three : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %others = stablehlo.dynamic_update_slice %y, %gap, %i
      : (tensor<3xi32>, tensor<1xi32>, tensor<i32>) -> tensor<3xi32>
    %sum = stablehlo.add %total, %others : tensor<3xi32>
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next, %sum : tensor<i32>, tensor<3xi32>
  }
  return %r#1 : tensor<3xi32>
}
