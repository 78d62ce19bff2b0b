// args: [dense<1> : tensor<i32>, dense<5> : tensor<i32>]
// results: [dense<8> : tensor<i32>]
func.func @main(%x: tensor<i32>, %y: tensor<i32>) -> tensor<i32> {
  %r = stablehlo.while(%a = %x) : tensor<i32>
  cond {
    %less = stablehlo.compare LT, %a, %y : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %less : tensor<i1>
  } do {
    %doubled = stablehlo.add %a, %a : tensor<i32>
    stablehlo.return %doubled : tensor<i32>
  }
  return %r : tensor<i32>
}
