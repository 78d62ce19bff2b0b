// RUN: stablehlo-ext-opt %s --sx-decompose-chlo | FileCheck %s

// CHECK-NOT: {{chlo|shape}}.
// CHECK: stablehlo.multiply {{.*}} : tensor<?xf32>
// CHECK-NOT: {{chlo|shape}}.
func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %r = chlo.square %x : tensor<?xf32> -> tensor<?xf32>
  return %r : tensor<?xf32>
}
