// args: [dense<1> : tensor<i32>, dense<0> : tensor<i32>, dense<[1.0, 2.0]> : tensor<2xf32>, dense<[10.0, 20.0]> : tensor<2xf32>]
// results: [dense<[9.0, 18.0]> : tensor<2xf32>]
func.func @main(%i: tensor<i32>, %j: tensor<i32>, %x: tensor<2xf32>, %y: tensor<2xf32>) -> tensor<2xf32> {
  %r = "stablehlo.case"(%i) ({
    stablehlo.return %x : tensor<2xf32>
  }, {
    %inner = "stablehlo.case"(%j) ({
      %difference = stablehlo.subtract %y, %x : tensor<2xf32>
      stablehlo.return %difference : tensor<2xf32>
    }, {
      stablehlo.return %y : tensor<2xf32>
    }) : (tensor<i32>) -> tensor<2xf32>
    stablehlo.return %inner : tensor<2xf32>
  }) : (tensor<i32>) -> tensor<2xf32>
  return %r : tensor<2xf32>
}
