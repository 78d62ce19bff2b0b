// args: [dense<1.0> : tensor<2x4096xf16>, dense<1.0> : tensor<4096x2xf16>]
// results: [dense<4096.0> : tensor<2x2xf16>]
func.func @main(%a: tensor<2x4096xf16>, %b: tensor<4096x2xf16>) -> tensor<2x2xf16> {
  %r = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : (tensor<2x4096xf16>, tensor<4096x2xf16>) -> tensor<2x2xf16>
  return %r : tensor<2x2xf16>
}
