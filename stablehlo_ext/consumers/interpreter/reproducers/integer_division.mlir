// args: [dense<7> : tensor<i32>, dense<0> : tensor<i32>]
// results: [dense<-1> : tensor<i32>]
func.func @main(%a: tensor<i32>, %b: tensor<i32>) -> tensor<i32> {
  %r = stablehlo.divide %a, %b : tensor<i32>
  return %r : tensor<i32>
}
