// args: [dense<[1, 2]> : tensor<2xi32>, dense<18446744073709551615> : tensor<ui64>]
// results: [dense<2> : tensor<1xi32>]
func.func @main(%a: tensor<2xi32>, %b: tensor<ui64>) -> tensor<1xi32> {
  %r = stablehlo.dynamic_slice %a, %b, sizes = [1] : (tensor<2xi32>, tensor<ui64>) -> tensor<1xi32>
  return %r : tensor<1xi32>
}
