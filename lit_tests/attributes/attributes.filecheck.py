# RUN: %PYTHON %s | FileCheck %s

import ml_dtypes
import numpy as np

import stablehlo_ext as sx


def run(test):
    print("TEST:", test.__name__)
    with sx.module():
        test()


# CHECK-LABEL: TEST: literals
# CHECK-NEXT: dense<[200, 1]> : tensor<2xui8>
# CHECK-NEXT: dense<[-8, 7]> : tensor<2xi4>
# CHECK-NEXT: dense<[-0.000000e+00, 0x7FC1]> : tensor<2xbf16>
# CHECK-NEXT: dense<(1.000000e+00,-2.000000e+00)> : tensor<complex<f32>>
# CHECK-NEXT: dense<true> : tensor<1000x1000xi1>
@run
def literals():
    print(sx.dense([200, 1], np.uint8))
    print(sx.dense([-8, 7], ml_dtypes.int4))
    print(sx.dense(np.uint16([0x8000, 0x7FC1]).view(ml_dtypes.bfloat16)))
    print(sx.dense(1 - 2j, np.complex64))
    print(sx.dense(np.broadcast_to(True, (1000, 1000))))


# CHECK-LABEL: TEST: layouts
# CHECK-NEXT: [dense<[0, 1]> : tensor<2xindex>, [dense<> : tensor<0xindex>]]
# CHECK-NEXT: {{\[}}[dense<[2, 4]> : tensor<2xindex>], {{\[}}[]]]
@run
def layouts():
    print(*sx.layout_attributes("(f32[4,8]{0,1:T(2,4)}, (token[]))"), sep="\n")


# CHECK-LABEL: TEST: window
# CHECK-NEXT: stride = [2], pad = {{\[}}[1, -1]], reverse = [1]
# CHECK-NEXT: window_strides array<i64: 2>
# CHECK-NEXT: padding dense<{{\[}}[1, -1]]> : tensor<1x2xi64>
# CHECK-NEXT: window_reversal array<i1: true>
@run
def window():
    parsed = sx.Window.parse("reverse = [7], pad = [[1, -1]], stride = [2]")
    print(parsed)
    for name, attribute in parsed.to_attributes().items():
        print(name, attribute)
