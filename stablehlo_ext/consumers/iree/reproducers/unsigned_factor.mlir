// args: [dense<200> : tensor<2x2xui8>, dense<1.0> : tensor<2x2xf32>]
// results: [dense<400.0> : tensor<2x2xf32>]
func.func @main(%a: tensor<2x2xui8>, %b: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %x = stablehlo.convert %a : (tensor<2x2xui8>) -> tensor<2x2xf32>
  %r = stablehlo.dot_general %x, %b, contracting_dims = [1] x [0] : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  return %r : tensor<2x2xf32>
}
