# RUN: %PYTHON %s | FileCheck %s

import numpy as np

import stablehlo_ext as sx
from stablehlo_ext import stablehlo


def run(test):
    print("TEST:", test.__name__)
    with sx.module() as module:
        arguments = [sx.ShapedArray((None, 8), np.float32), sx.ShapedArray((), np.int32)]
        sx.function("main", arguments)(test)
    sx.verify(module)
    print(module)


def constant(value):
    return stablehlo.constant(sx.dense(value))


# CHECK-LABEL: TEST: top_k
# CHECK: %[[K:.*]] = stablehlo.constant dense<3> : tensor<i32>
# CHECK: @stablehlo.dynamic_top_k(%arg0, %[[K]]) {{.*}} -> (tensor<?x3xf32>, tensor<?x3xi32>)
# CHECK: @stablehlo.dynamic_top_k(%arg0, %arg1) {{.*}} -> (tensor<?x?xf32>, tensor<?x?xi32>)
@run
def top_k(x, k):
    return sx.dynamic_top_k(x, 3).values, sx.dynamic_top_k(x, k).indices


# CHECK-LABEL: TEST: reduce_window
# CHECK: stablehlo.concatenate
# CHECK: @stablehlo.dynamic_reduce_window({{.*}}called_computations = [@reduce_window_body]} {{.*}} -> tensor<?x4xf32>
# CHECK: called_computations = [@reduce_window_body_2]
# CHECK: func.func private @reduce_window_body(%arg0: tensor<f32>, %arg1: tensor<f32>)
# CHECK-NEXT: stablehlo.add
# CHECK: func.func private @reduce_window_body_2(
# CHECK-NEXT: stablehlo.maximum
@run
def reduce_window(x, w):
    zero = constant(np.float32(0))
    window = {"window_dimensions": [w, 2], "window_strides": [1, 2]}
    sums = sx.dynamic_reduce_window([x], [zero], stablehlo.add, **window)
    return sums, sx.dynamic_reduce_window([x], [zero], stablehlo.maximum, **window)


# CHECK-LABEL: TEST: rng_bit_generator
# CHECK: @stablehlo.dynamic_rng_bit_generator({{.*}}rng_algorithm = #stablehlo<rng_algorithm PHILOX>
# CHECK-SAME: -> (tensor<3xui64>, tensor<2x?xui16>)
@run
def rng_bit_generator(_, n):
    state = constant(np.zeros(3, np.uint64))
    return sx.dynamic_rng_bit_generator(state, [2, n], np.uint16, algorithm="PHILOX")


# CHECK-LABEL: TEST: approx_top_k
# CHECK: stablehlo.get_dimension_size %arg0, dim = 0
# CHECK: @stablehlo.dynamic_approx_top_k({{.*}}indices_of_shape_operands = dense<3>
# CHECK-SAME: {aggregate_to_topk = true, recall_target = 5.000000e-01 : f32, reduction_dim = 1 : i64, reduction_input_size_override = -1 : i64}
# CHECK-SAME: -> tensor<?x2xf32>
# CHECK: func.func private @approx_top_k_comparator
@run
def approx_top_k(x, _):
    def greater(a, b):
        return stablehlo.compare(a, b, stablehlo.ComparisonDirectionAttr.get("GT"))

    lowest = constant(np.float32(-np.inf))
    return sx.dynamic_approx_top_k([x], [lowest], 2, greater, reduction_dim=1, recall_target=0.5)
