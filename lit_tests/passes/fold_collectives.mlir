// RUN: stablehlo-ext-opt %s --sx-fold-collectives | FileCheck %s

// CHECK: %[[ID:.*]] = stablehlo.constant dense<0> : tensor<ui32>
// CHECK-NEXT: return %arg0, %[[ID]]
module attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func @main(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<ui32>) {
    %r = "stablehlo.all_gather"(%x) <{all_gather_dim = 0 : i64, replica_groups = dense<0> : tensor<1x1xi64>}> : (tensor<4xf32>) -> tensor<4xf32>
    %s = stablehlo.replica_id : tensor<ui32>
    return %r, %s : tensor<4xf32>, tensor<ui32>
  }
}
