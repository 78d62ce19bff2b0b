// RUN: stablehlo-ext-opt %s --sx-infer-declared-shapes --load="%S/kernels.py" | FileCheck %s

// CHECK: stablehlo.get_dimension_size %arg0, dim = 0
// CHECK: custom_call @twice(%arg0, %{{[0-9]+}})
// CHECK-SAME: indices_of_shape_operands = dense<1>
func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %r = stablehlo.custom_call @twice(%x) : (tensor<?xf32>) -> tensor<?xf32>
  return %r : tensor<?xf32>
}
