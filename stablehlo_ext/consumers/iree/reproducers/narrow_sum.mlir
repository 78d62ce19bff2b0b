// args: [dense<1.0> : tensor<4096x4xbf16>]
// results: [dense<4096.0> : tensor<4xbf16>]
func.func @main(%a: tensor<4096x4xbf16>) -> tensor<4xbf16> {
  %zero = stablehlo.constant dense<0.0> : tensor<bf16>
  %r = stablehlo.reduce(%a init: %zero) applies stablehlo.add across dimensions = [0]
    : (tensor<4096x4xbf16>, tensor<bf16>) -> tensor<4xbf16>
  return %r : tensor<4xbf16>
}
