// RUN: stablehlo-ext-opt %s --sx-decompose-bits | FileCheck %s

// A constant mask takes a division, and no planes of bits.
// CHECK-LABEL: @mask
// CHECK: stablehlo.divide
// CHECK-NOT: stablehlo.{{and|reduce}}
func.func @mask(%x: tensor<4xi32>) -> tensor<4xi32> {
  %mask = stablehlo.constant dense<255> : tensor<4xi32>
  %r = stablehlo.and %x, %mask : tensor<4xi32>
  return %r : tensor<4xi32>
}

// CHECK-LABEL: @planes
// CHECK: stablehlo.divide {{.*}} tensor<4x31xi32>
// CHECK: stablehlo.reduce
// CHECK-NOT: stablehlo.{{and|xor}}
func.func @planes(%a: tensor<4xi32>, %b: tensor<4xi32>) -> tensor<4xi32> {
  %r = stablehlo.xor %a, %b : tensor<4xi32>
  return %r : tensor<4xi32>
}
