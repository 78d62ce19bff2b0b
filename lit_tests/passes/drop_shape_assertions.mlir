// RUN: stablehlo-ext-opt %s --sx-drop-shape-assertions | FileCheck %s

// CHECK-LABEL: @main
// CHECK-NEXT: return
func.func @main(%ok: tensor<i1>) {
  stablehlo.custom_call @shape_assertion(%ok) {error_message = "no", has_side_effect = true} : (tensor<i1>) -> ()
  return
}
