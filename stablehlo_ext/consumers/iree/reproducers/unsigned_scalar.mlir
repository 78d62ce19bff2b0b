// args: [dense<[1, 2, 3]> : tensor<3xi32>]
// results: [dense<3> : tensor<ui32>]
func.func @main(%x: tensor<?xi32>) -> tensor<ui32> {
  %size = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?xi32>) -> tensor<i32>
  %r = stablehlo.convert %size : (tensor<i32>) -> tensor<ui32>
  return %r : tensor<ui32>
}
