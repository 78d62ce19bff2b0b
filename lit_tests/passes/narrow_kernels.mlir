// RUN: stablehlo-ext-opt %s --sx-narrow-kernels | FileCheck %s

// CHECK: %[[A:.*]] = stablehlo.convert %{{.*}} : (tensor<2x2xf64>) -> tensor<2x2xf32>
// CHECK: %[[R:.*]]:2 = stablehlo.custom_call @lapack_spotrf_ffi(%[[A]])
// CHECK: stablehlo.convert %[[R]]#0 : (tensor<2x2xf32>) -> tensor<2x2xf64>
func.func @main(%a: tensor<2x2xf64>) -> tensor<2x2xf64> {
  %0:2 = stablehlo.custom_call @lapack_dpotrf_ffi(%a) : (tensor<2x2xf64>) -> (tensor<2x2xf64>, tensor<i32>)
  return %0#0 : tensor<2x2xf64>
}
