// args: [dense<1> : tensor<i32>, dense<2> : tensor<i32>, dense<9> : tensor<i32>]
// results: [dense<1> : tensor<i32>]
func.func @main(%x: tensor<i32>, %y: tensor<i32>, %z: tensor<i32>) -> tensor<i32> {
  %first, %r, %count = stablehlo.while(%a = %x, %b = %y, %i = %x)
      : tensor<i32>, tensor<i32>, tensor<i32>
  cond {
    %less = stablehlo.compare LT, %i, %z : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %less : tensor<i1>
  } do {
    %next = stablehlo.multiply %i, %z : tensor<i32>
    stablehlo.return %b, %a, %next : tensor<i32>, tensor<i32>, tensor<i32>
  }
  return %r : tensor<i32>
}
