// RUN: stablehlo-ext-opt %s --sx-coreml-workarounds | FileCheck %s

// CHECK: stablehlo.sqrt
// CHECK: stablehlo.divide
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %r = stablehlo.rsqrt %x : tensor<2xf32>
  return %r : tensor<2xf32>
}
