// RUN: stablehlo-ext-opt %s --sx-coreml-integers | FileCheck %s

// CHECK-NOT: stablehlo.divide
// CHECK: stablehlo.shift_right_logical
func.func @main(%x: tensor<2xui32>) -> tensor<2xui32> {
  %eight = stablehlo.constant dense<8> : tensor<2xui32>
  %r = stablehlo.divide %x, %eight : tensor<2xui32>
  return %r : tensor<2xui32>
}
