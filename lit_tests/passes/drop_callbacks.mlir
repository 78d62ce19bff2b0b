// RUN: stablehlo-ext-opt %s --sx-drop-callbacks > %t
// RUN: FileCheck %s < %t
// RUN: FileCheck %s --check-prefix=GONE < %t
// RUN: stablehlo-ext-opt %s --decompose --drop-callbacks > %t
// RUN: FileCheck %s < %t
// RUN: FileCheck %s --check-prefix=GONE < %t

// GONE-NOT: callback

// CHECK-LABEL: @print
// CHECK-NEXT: return %arg0 : !stablehlo.token
func.func @print(%token: !stablehlo.token, %x: tensor<f32>) -> !stablehlo.token {
  stablehlo.custom_call @xla_ffi_python_cpu_callback(%x) {has_side_effect = true} : (tensor<f32>) -> ()
  %next = stablehlo.custom_call @xla_ffi_python_gpu_callback(%token, %x) {has_side_effect = true}
    : (!stablehlo.token, tensor<f32>) -> !stablehlo.token
  return %next : !stablehlo.token
}

// CHECK-LABEL: @results
// CHECK: dense<0x7FC00000> : tensor<f32>
// CHECK: dense<0> : tensor<i32>
// CHECK: stablehlo.tuple
func.func @results(%x: tensor<f32>) -> tuple<tensor<2xf32>, tensor<i32>> {
  %y = stablehlo.custom_call @xla_python_cpu_callback(%x) : (tensor<f32>) -> tuple<tensor<2xf32>, tensor<i32>>
  return %y : tuple<tensor<2xf32>, tensor<i32>>
}

// CHECK-LABEL: @dynamic
// CHECK: %[[NAN:.*]] = stablehlo.constant dense<0x7FC0> : tensor<bf16>
// CHECK: stablehlo.dynamic_broadcast_in_dim %[[NAN]], %arg0
func.func @dynamic(%shape: tensor<1xi32>) -> tensor<?xbf16> {
  %y = stablehlo.custom_call @xla_ffi_python_cpu_callback(%shape)
    {indices_of_shape_operands = dense<0> : tensor<1xi64>} : (tensor<1xi32>) -> tensor<?xbf16>
  return %y : tensor<?xbf16>
}
