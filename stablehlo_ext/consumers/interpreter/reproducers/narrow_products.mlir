// args: [dense<1.0> : tensor<512xbf16>]
// results: [dense<512.0> : tensor<bf16>]
func.func @main(%a: tensor<512xbf16>) -> tensor<bf16> {
  %r = stablehlo.dot_general %a, %a, contracting_dims = [0] x [0] : (tensor<512xbf16>, tensor<512xbf16>) -> tensor<bf16>
  return %r : tensor<bf16>
}
