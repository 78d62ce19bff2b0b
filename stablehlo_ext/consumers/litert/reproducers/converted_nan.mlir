// args: [dense<0x7FC00000> : tensor<2xf32>]
// results: [dense<0> : tensor<2xi32>]
func.func @main(%x: tensor<2xf32>) -> tensor<2xi32> {
  %r = stablehlo.convert %x : (tensor<2xf32>) -> tensor<2xi32>
  return %r : tensor<2xi32>
}
