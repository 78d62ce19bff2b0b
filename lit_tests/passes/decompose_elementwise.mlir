// RUN: stablehlo-ext-opt %s --sx-decompose-elementwise | FileCheck %s

// CHECK-LABEL: @booleans
// CHECK-NEXT: stablehlo.or
func.func @booleans(%a: tensor<4xi1>, %b: tensor<4xi1>) -> tensor<4xi1> {
  %r = stablehlo.add %a, %b : tensor<4xi1>
  return %r : tensor<4xi1>
}

// CHECK-LABEL: @remainder
// CHECK-NEXT: stablehlo.divide
// CHECK-NEXT: stablehlo.multiply
// CHECK-NEXT: stablehlo.subtract
func.func @remainder(%a: tensor<4xi32>, %b: tensor<4xi32>) -> tensor<4xi32> {
  %r = stablehlo.remainder %a, %b : tensor<4xi32>
  return %r : tensor<4xi32>
}
