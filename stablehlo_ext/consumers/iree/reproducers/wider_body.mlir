// args: [dense<200> : tensor<3xui8>, dense<0> : tensor<ui8>]
// results: [dense<600> : tensor<ui32>]
func.func @main(%a: tensor<3xui8>, %b: tensor<ui8>) -> tensor<ui32> {
  %r = "stablehlo.reduce"(%a, %b) <{dimensions = array<i64: 0>}> ({
  ^bb0(%x: tensor<ui32>, %y: tensor<ui32>):
    %z = stablehlo.add %x, %y : tensor<ui32>
    stablehlo.return %z : tensor<ui32>
  }) : (tensor<3xui8>, tensor<ui8>) -> tensor<ui32>
  return %r : tensor<ui32>
}
