// RUN: stablehlo-ext-opt %s --sx-iree-math > %t
// RUN: FileCheck %s < %t
// RUN: FileCheck %s --check-prefix=GONE < %t

// GONE-NOT: {{f64|stablehlo.cosine}}

// CHECK: stablehlo.map
// CHECK: stablehlo.bitcast_convert
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %r = stablehlo.cosine %x : tensor<4xf32>
  return %r : tensor<4xf32>
}
