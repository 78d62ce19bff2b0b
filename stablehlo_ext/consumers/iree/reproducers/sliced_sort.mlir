// args: [dense<[[1, 1, 1, 2, 1, 2, 1, 1]]> : tensor<1x8xi32>]
// results: [dense<[[2, 2, 1]]> : tensor<1x3xi32>, dense<[[3, 5, 0]]> : tensor<1x3xi32>]
func.func @main(%x: tensor<1x8xi32>) -> (tensor<1x3xi32>, tensor<1x3xi32>) {
  %values, %indices = chlo.top_k(%x, k = 3) : tensor<1x8xi32> -> (tensor<1x3xi32>, tensor<1x3xi32>)
  return %values, %indices : tensor<1x3xi32>, tensor<1x3xi32>
}
