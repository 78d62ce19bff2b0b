// args: [dense<[1, 2]> : tensor<2xui64>]
// results: [dense<[43444564, -2144348869]> : tensor<2xi32>]
func.func @main(%a: tensor<2xui64>) -> tensor<2xi32> {
  %state, %r = stablehlo.rng_bit_generator %a, algorithm = THREE_FRY : (tensor<2xui64>) -> (tensor<2xui64>, tensor<2xi32>)
  return %r : tensor<2xi32>
}
