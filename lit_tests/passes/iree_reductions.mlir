// RUN: stablehlo-ext-opt %s --sx-iree-reductions | FileCheck %s

// CHECK: stablehlo.reduce{{.*}} -> tensor<f32>
// CHECK: stablehlo.convert {{.*}} -> tensor<bf16>
func.func @main(%x: tensor<4096xbf16>, %zero: tensor<bf16>) -> tensor<bf16> {
  %r = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0]
    : (tensor<4096xbf16>, tensor<bf16>) -> tensor<bf16>
  return %r : tensor<bf16>
}
