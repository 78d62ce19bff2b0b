// RUN: stablehlo-ext-opt %s --sx-litert-prepare | FileCheck %s

// CHECK: stablehlo.negate
// CHECK-NOT: @negated
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %r = func.call @negated(%x) : (tensor<2xf32>) -> tensor<2xf32>
  return %r : tensor<2xf32>
}
func.func private @negated(%x: tensor<2xf32>) -> tensor<2xf32> attributes {no_inline} {
  %r = stablehlo.negate %x : tensor<2xf32>
  return %r : tensor<2xf32>
}
