// RUN: stablehlo-ext-opt %s --specialize='f32[2,6]' --platform-index=1 | FileCheck %s
// RUN: not stablehlo-ext-opt %s --specialize='f32[2,6]' 2>&1 | FileCheck %s --check-prefix=PLATFORM
// RUN: not stablehlo-ext-opt %s --specialize='f32[2,6]' --platform-index=2 2>&1 | FileCheck %s --check-prefix=RANGE
// RUN: not stablehlo-ext-opt %s --specialize='tensor<9x6xf32>' --platform-index=1 2>&1 | FileCheck %s --check-prefix=BOUND
// RUN: not stablehlo-ext-opt %s --specialize='f32[2,1]' --platform-index=1 2>&1 | FileCheck %s --check-prefix=C3

// PLATFORM: error: this export is for several platforms
// RANGE: error: platform_index must be below 2
// BOUND: error: argument 0 of @main exceeds its bound in dimension 0
// C3: specialize.mlir:{{[0-9]+}}:12: error: stablehlo.dynamic_top_k (C3)

// CHECK-LABEL: func.func public @main(%arg0: tensor<2x6xf32>)
// CHECK-SAME: -> tensor<2x2xf32>
// CHECK-NOT: custom_call
// CHECK: stablehlo.sort
// CHECK-NOT: gpu_kernel
// CHECK: stablehlo.custom_call @cpu_kernel(%{{[0-9]+}}) : (tensor<2x2xf32>) -> tensor<2x2xf32>
// CHECK-NOT: custom_call
!bounded = tensor<?x?xf32, #stablehlo.bounds<8, ?>>
func.func @main(%platform: tensor<i32> {jax.global_constant = "_platform_index"},
                %token: !stablehlo.token, %x: !bounded) -> (!stablehlo.token, tensor<?x?xf32>) {
  %k = stablehlo.constant dense<2> : tensor<ui8>
  %hinted = stablehlo.custom_call @Sharding(%x) {mhlo.sharding = "{replicated}"} : (!bounded) -> !bounded
  %top:2 = stablehlo.custom_call @stablehlo.dynamic_top_k(%hinted, %k)
      {has_side_effect = false, is_stable = true, called_computations = []}
      : (!bounded, tensor<ui8>) -> (tensor<?x?xf32>, tensor<?x?xi32>)
  %shape = stablehlo.constant dense<2> : tensor<2xi32>
  %r = "stablehlo.case"(%platform) ({
    %g = stablehlo.custom_call @gpu_kernel(%top#0, %shape) {indices_of_shape_operands = dense<1> : tensor<1xi64>}
        : (tensor<?x?xf32>, tensor<2xi32>) -> tensor<?x?xf32>
    stablehlo.return %g : tensor<?x?xf32>
  }, {
    %c = stablehlo.custom_call @cpu_kernel(%top#0, %shape) {indices_of_shape_operands = dense<1> : tensor<1xi64>}
        : (tensor<?x?xf32>, tensor<2xi32>) -> tensor<?x?xf32>
    stablehlo.return %c : tensor<?x?xf32>
  }) : (tensor<i32>) -> tensor<?x?xf32>
  return %token, %r : !stablehlo.token, tensor<?x?xf32>
}
