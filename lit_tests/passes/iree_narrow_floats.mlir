// RUN: stablehlo-ext-opt %s --sx-iree-narrow-floats | FileCheck %s

// CHECK: stablehlo.convert {{.*}} -> tensor<2xf32>
// CHECK: stablehlo.ceil {{.*}} : tensor<2xf32>
// CHECK-NEXT: stablehlo.convert {{.*}} -> tensor<2xf8E5M2>
func.func @main(%x: tensor<2xf8E5M2>) -> tensor<2xf8E5M2> {
  %r = stablehlo.ceil %x : tensor<2xf8E5M2>
  return %r : tensor<2xf8E5M2>
}
