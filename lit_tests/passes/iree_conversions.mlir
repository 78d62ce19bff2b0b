// RUN: stablehlo-ext-opt %s --sx-iree-conversions | FileCheck %s

// CHECK: %[[WIDE:.*]] = stablehlo.convert %arg0
// CHECK: %[[COPY:.*]] = call @own_buffer{{.*}}(%[[WIDE]],
// CHECK: stablehlo.concatenate %[[COPY]], %arg1
func.func @main(%a: tensor<?xi8>, %b: tensor<?xi32>) -> tensor<?xi32> {
  %wide = stablehlo.convert %a : (tensor<?xi8>) -> tensor<?xi32>
  %r = stablehlo.concatenate %wide, %b, dim = 0 : (tensor<?xi32>, tensor<?xi32>) -> tensor<?xi32>
  return %r : tensor<?xi32>
}
