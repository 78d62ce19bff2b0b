// args: [dense<[5, 2147483649]> : tensor<2xui32>, dense<[0, 1, 2, 3, 0]> : tensor<5xi32>]
// results: [dense<true> : tensor<i1>, dense<[0, 1, 0, 3, 0]> : tensor<5xi32>]
func.func @main(%arg0: tensor<2xui32>, %arg2: tensor<5xi32>) -> (tensor<i1>, tensor<5xi32>) {
  %c = stablehlo.constant dense<2> : tensor<i32>
  %c_0 = stablehlo.constant dense<5> : tensor<i32>
  %c_1 = stablehlo.constant dense<true> : tensor<i1>
  %c_2 = stablehlo.constant dense<3> : tensor<i32>
  %c_3 = stablehlo.constant dense<0> : tensor<i32>
  %c_4 = stablehlo.constant dense<1> : tensor<i32>
  %0 = stablehlo.add %arg0, %arg0 : tensor<2xui32>
  %1 = stablehlo.compare GT, %0, %arg0, UNSIGNED : (tensor<2xui32>, tensor<2xui32>) -> tensor<2xi1>
  %2 = stablehlo.select %1, %arg0, %0 : tensor<2xi1>, tensor<2xui32>
  %3 = stablehlo.slice %arg2 [0:1] : (tensor<5xi32>) -> tensor<1xi32>
  %4 = stablehlo.dynamic_update_slice %arg2, %3, %c : (tensor<5xi32>, tensor<1xi32>, tensor<i32>) -> tensor<5xi32>
  %5:6 = stablehlo.while(%s0 = %2, %s5 = %arg0, %s6 = %arg2, %s7 = %c_3, %s8 = %2, %s9 = %c_1) : tensor<2xui32>, tensor<2xui32>, tensor<5xi32>, tensor<i32>, tensor<2xui32>, tensor<i1>
  cond {
    %6 = stablehlo.compare LT, %s7, %c_0, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %6 : tensor<i1>
  } do {
    %6 = stablehlo.and %s7, %c_2 : tensor<i32>
    %7 = stablehlo.subtract %6, %c_4 : tensor<i32>
    %8 = stablehlo.clamp %c_3, %7, %c : tensor<i32>
    %9:2 = "stablehlo.case"(%8) ({
      stablehlo.return %s9, %s5 : tensor<i1>, tensor<2xui32>
    }, {
      %15 = stablehlo.add %s8, %s8 : tensor<2xui32>
      stablehlo.return %s9, %15 : tensor<i1>, tensor<2xui32>
    }, {
      stablehlo.return %s9, %s8 : tensor<i1>, tensor<2xui32>
    }) : (tensor<i32>) -> (tensor<i1>, tensor<2xui32>)
    %10 = stablehlo.convert %9#1 : (tensor<2xui32>) -> tensor<2xi32>
    %11 = stablehlo.reduce(%10 init: %c_3) applies stablehlo.add across dimensions = [0] : (tensor<2xi32>, tensor<i32>) -> tensor<i32>
    %12 = stablehlo.compare GT, %11, %c_4, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %13 = stablehlo.xor %9#0, %12 : tensor<i1>
    %14 = stablehlo.add %s7, %c_4 : tensor<i32>
    stablehlo.return %s0, %s5, %s6, %14, %s0, %13 : tensor<2xui32>, tensor<2xui32>, tensor<5xi32>, tensor<i32>, tensor<2xui32>, tensor<i1>
  }
  return %5#5, %4 : tensor<i1>, tensor<5xi32>
}
