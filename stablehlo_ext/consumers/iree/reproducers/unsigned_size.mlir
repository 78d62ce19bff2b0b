// args: [dense<[1, 2, 3]> : tensor<3xui32>]
// results: [dense<3> : tensor<i32>]
func.func @main(%x: tensor<?xui32>) -> tensor<i32> {
  %r = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?xui32>) -> tensor<i32>
  return %r : tensor<i32>
}
