// RUN: stablehlo-translate --serialize --target=1.0.0 --split-input-file=false %s -o %t.bc
// RUN: stablehlo-translate --deserialize --print-stablehlo-version %t.bc | FileCheck %s --check-prefixes=VERSION,PLAIN
// RUN: stablehlo-translate -deserialize -mlir-print-debuginfo %t.bc | FileCheck %s --check-prefix=PLACES
// RUN: stablehlo-translate --serialize --strip-debuginfo %s | stablehlo-translate --deserialize --mlir-print-debuginfo | FileCheck %s --check-prefix=STRIPPED
// RUN: stablehlo-opt %t.bc | FileCheck %s --check-prefix=PLAIN
// RUN: stablehlo-opt %t.bc --like-upstream | FileCheck %s --check-prefix=VHLO
// RUN: stablehlo-opt %t.bc --like-upstream --stablehlo-deserialize | FileCheck %s --check-prefix=PLAIN
// RUN: not stablehlo-translate --serialize --target=0.1.0 %s 2>&1 | FileCheck %s --check-prefix=TOO-OLD

// VERSION: StableHLO version: 1.0.0
// PLAIN: stablehlo.negate
// PLACES: artifacts.mlir
// STRIPPED: stablehlo.negate
// STRIPPED-NOT: artifacts.mlir
// VHLO: vhlo.negate_v1
// TOO-OLD: --target must be from 0.9.0
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %y = stablehlo.negate %x : tensor<2xf32>
  return %y : tensor<2xf32>
}
