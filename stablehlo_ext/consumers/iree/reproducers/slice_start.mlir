// args: [dense<[1, 2, 3]> : tensor<3xi32>, dense<-3> : tensor<i8>]
// results: [dense<[1, 2]> : tensor<2xi32>]
func.func @main(%x: tensor<3xi32>, %i: tensor<i8>) -> tensor<2xi32> {
  %r = stablehlo.dynamic_slice %x, %i, sizes = [2] : (tensor<3xi32>, tensor<i8>) -> tensor<2xi32>
  return %r : tensor<2xi32>
}
