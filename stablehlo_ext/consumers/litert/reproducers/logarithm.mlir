// args: [dense<[0x7FC00000, 0x7F800000, 1.0009765625, 0.9998779296875]> : tensor<4xf32>]
// results: [dense<[0x7FC00000, 0x7F800000, 9.76085973e-4, -1.22077764e-4]> : tensor<4xf32>]
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %r = stablehlo.log %x : tensor<4xf32>
  return %r : tensor<4xf32>
}
