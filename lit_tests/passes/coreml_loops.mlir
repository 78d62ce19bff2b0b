// RUN: stablehlo-ext-opt %s --sx-coreml-loops | FileCheck %s

// CHECK: stablehlo.while({{[^,]*}}) : tensor<i32>
// CHECK: stablehlo.add %{{.*}}, %arg0
// CHECK: stablehlo.gather
func.func @main(%step: tensor<i32>, %limit: tensor<i32>) -> tensor<i32> {
  %same, %r = stablehlo.while(%s = %step, %x = %step) : tensor<i32>, tensor<i32> cond {
    %more = stablehlo.compare LT, %x, %limit : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %sum = stablehlo.add %x, %s : tensor<i32>
    stablehlo.return %s, %sum : tensor<i32>, tensor<i32>
  }
  return %r : tensor<i32>
}
