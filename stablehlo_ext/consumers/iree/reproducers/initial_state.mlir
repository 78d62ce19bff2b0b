// args: [dense<[1, 2]> : tensor<2xi32>]
// results: [dense<[5, 20]> : tensor<2xi32>]
func.func @main(%x: tensor<2xi32>) -> tensor<2xi32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %two = stablehlo.constant dense<2> : tensor<i32>
  %first = stablehlo.multiply %x, %x : tensor<2xi32>
  %last:2 = stablehlo.while(%i = %zero, %y = %first) : tensor<i32>, tensor<2xi32>
  cond {
    %more = stablehlo.compare LT, %i, %two : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %twice = stablehlo.add %y, %y : tensor<2xi32>
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next, %twice : tensor<i32>, tensor<2xi32>
  }
  %r = stablehlo.add %last#1, %first : tensor<2xi32>
  return %r : tensor<2xi32>
}
