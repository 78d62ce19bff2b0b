// RUN: stablehlo-ext-opt %s | FileCheck %s
// RUN: stablehlo-ext-opt %s --emit-bytecode | stablehlo-ext-opt | FileCheck %s

// CHECK: #sparse_tensor.encoding
#csr = #sparse_tensor.encoding<{map = (d0, d1) -> (d0 : dense, d1 : compressed)}>

// CHECK: sdy.mesh @mesh
sdy.mesh @mesh = <["x"=2]>

// CHECK-LABEL: @main
// CHECK-SAME: !quant.uniform<i8:f32
func.func @main(%q: tensor<2x!quant.uniform<i8:f32, 0.5:1>>, %s: tensor<2x2xf32, #csr>) {
  %x = stablehlo.uniform_dequantize %q : (tensor<2x!quant.uniform<i8:f32, 0.5:1>>) -> tensor<2xf32>
  // CHECK: chlo.erf
  %e = chlo.erf %x : tensor<2xf32> -> tensor<2xf32>
  // CHECK: mhlo.abs
  %a = mhlo.abs %x : tensor<2xf32>
  // CHECK: shape.shape_of
  %n = shape.shape_of %x : tensor<2xf32> -> tensor<1xindex>
  return
}
