// args: [dense<1.0> : tensor<512xbf16>, dense<0.0> : tensor<bf16>]
// results: [dense<512.0> : tensor<bf16>]
func.func @main(%a: tensor<512xbf16>, %b: tensor<bf16>) -> tensor<bf16> {
  %r = stablehlo.reduce(%a init: %b) applies stablehlo.add across dimensions = [0] : (tensor<512xbf16>, tensor<bf16>) -> tensor<bf16>
  return %r : tensor<bf16>
}
