// args: [dense<7> : tensor<i32>, dense<0> : tensor<i32>]
// results: [dense<-1> : tensor<i32>]
func.func @main(%x: tensor<i32>, %y: tensor<i32>) -> tensor<i32> {
  %r = stablehlo.divide %x, %y : tensor<i32>
  return %r : tensor<i32>
}
