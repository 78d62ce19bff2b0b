// RUN: stablehlo-ext-opt %s --sx-iree-dot-algorithm > %t
// RUN: FileCheck %s < %t
// RUN: FileCheck %s --check-prefix=GONE < %t

// GONE-NOT: algorithm

// CHECK-COUNT-2: stablehlo.convert {{.*}} -> tensor<2xbf16>
// CHECK: stablehlo.dot_general {{.*}} (tensor<2xf32>, tensor<2xf32>)
func.func @main(%x: tensor<2xf32>, %y: tensor<2xf32>) -> tensor<f32> {
  %r = stablehlo.dot_general %x, %y, contracting_dims = [0] x [0], algorithm = <
    lhs_precision_type = bf16, rhs_precision_type = bf16, accumulation_type = f32,
    lhs_component_count = 1, rhs_component_count = 1, num_primitive_operations = 1,
    allow_imprecise_accumulation = false> : (tensor<2xf32>, tensor<2xf32>) -> tensor<f32>
  return %r : tensor<f32>
}
