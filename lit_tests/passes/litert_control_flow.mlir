// RUN: stablehlo-ext-opt %s --sx-litert-control-flow | FileCheck %s

// CHECK: stablehlo.while
// CHECK: call @while_cond{{.*}}no_inline
// CHECK: call @while_body{{.*}}no_inline
// CHECK: func.func private @while_body(%{{.*}}: tensor<i32>, %{{.*}}: tensor<i32>)
func.func @main(%x: tensor<i32>, %y: tensor<i32>) -> tensor<i32> {
  %r = stablehlo.while(%a = %x) : tensor<i32>
  cond {
    %less = stablehlo.compare LT, %a, %y : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %less : tensor<i1>
  } do {
    %doubled = stablehlo.add %a, %a : tensor<i32>
    stablehlo.return %doubled : tensor<i32>
  }
  return %r : tensor<i32>
}
