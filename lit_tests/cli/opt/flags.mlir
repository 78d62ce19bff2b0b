// RUN: stablehlo-opt %s -mlir-print-op-generic | FileCheck %s --check-prefix=GENERIC
// RUN: stablehlo-opt %s -mlir-print-debuginfo -mlir-print-local-scope | FileCheck %s --check-prefix=DEBUG
// RUN: stablehlo-opt %s --mlir-elide-elementsattrs-if-larger=2 | FileCheck %s --check-prefix=ELIDE
// RUN: stablehlo-opt %s --chlo-legalize-to-stablehlo -cse | FileCheck %s --check-prefix=NESTED
// RUN: stablehlo-opt %s --pass-pipeline='builtin.module(func.func(chlo-legalize-to-stablehlo,cse))' | FileCheck %s --check-prefix=NESTED
// RUN: stablehlo-opt %s --stablehlo-refine-arguments='types=tensor<3xf32>' --stablehlo-refine-shapes | FileCheck %s --check-prefix=OPTIONS
// RUN: stablehlo-opt %s --inline 2>&1 | FileCheck %s --check-prefix=INLINE
// RUN: stablehlo-opt %s --chlo-legalize-to-stablehlo --target-version=1.0.0 -o %t && stablehlo-opt %t | FileCheck %s --check-prefix=NESTED
// RUN: stablehlo-opt %s --summary | FileCheck %s --check-prefix=SUMMARY
// RUN: not stablehlo-opt %s --stablehlo-aggressive-folder 2>&1 | FileCheck %s --check-prefix=LACKING

// GENERIC: "func.func"()
// DEBUG: func.func @main{{.*}} loc("{{.*}}flags.mlir":{{[0-9]+}}:17)
// ELIDE: dense_resource<__elided__>
// NESTED-NOT: chlo.square
// NESTED: stablehlo.multiply
// OPTIONS: @main(%arg0: tensor<3xf32>) -> tensor<3xf32>
// INLINE-NOT: call @same
// INLINE: func.func @main
// INLINE-NOT: call @same
// SUMMARY:      entry: @main(tensor<?xf32>) -> tensor<?xf32>
// SUMMARY-NEXT: dialects: builtin (1), chlo (1), func (5), stablehlo (3)
// SUMMARY-NEXT: custom calls:
// SUMMARY-NEXT:   @kernel 2 stays
// LACKING: these bindings lack the pass 'stablehlo-aggressive-folder'
func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %c = stablehlo.constant dense<[1.0, 2.0, 3.0]> : tensor<3xf32>
  %s = chlo.square %c : tensor<3xf32> -> tensor<3xf32>
  stablehlo.custom_call @kernel(%s) {has_side_effect = true} : (tensor<3xf32>) -> ()
  stablehlo.custom_call @kernel(%s) {has_side_effect = true} : (tensor<3xf32>) -> ()
  %y = call @same(%x) : (tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}
func.func private @same(%x: tensor<?xf32>) -> tensor<?xf32> {
  return %x : tensor<?xf32>
}
