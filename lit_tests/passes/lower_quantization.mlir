// RUN: stablehlo-ext-opt %s --sx-lower-quantization | FileCheck %s

// CHECK: @main(%arg0: tensor<4xi8>) -> tensor<4xf32>
// CHECK-NOT: quant
// CHECK: stablehlo.multiply
// CHECK-NOT: quant
func.func @main(%x: tensor<4x!quant.uniform<i8:f32, 0.5>>) -> tensor<4xf32> {
  %r = stablehlo.uniform_dequantize %x : (tensor<4x!quant.uniform<i8:f32, 0.5>>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}
