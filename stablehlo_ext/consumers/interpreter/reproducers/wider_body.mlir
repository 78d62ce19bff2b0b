// args: [dense<100> : tensor<2xi8>, dense<0> : tensor<i8>]
// results: [dense<200> : tensor<i32>]
func.func @main(%a: tensor<2xi8>, %b: tensor<i8>) -> tensor<i32> {
  %r = "stablehlo.reduce"(%a, %b) <{dimensions = array<i64: 0>}> ({
  ^bb0(%x: tensor<i32>, %y: tensor<i32>):
    %sum = stablehlo.add %x, %y : tensor<i32>
    stablehlo.return %sum : tensor<i32>
  }) : (tensor<2xi8>, tensor<i8>) -> tensor<i32>
  return %r : tensor<i32>
}
