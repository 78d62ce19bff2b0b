# RUN: %PYTHON %s | FileCheck %s

import numpy as np

import stablehlo_ext as sx


def run(test):
    print("TEST:", test.__name__)
    with sx.module():
        test()


# CHECK-LABEL: TEST: hlo_shapes
# CHECK-NEXT: bf16[<=8,128]{1,0:T(8,128)(2,1)S(1)} is tensor<?x128xbf16, #stablehlo.bounds<8, ?>>
# CHECK-NEXT: (s4[?]{0:E(4)}, token[], ()) is tuple<tensor<?xi4>, !stablehlo.token, tuple<>>
@run
def hlo_shapes():
    for text in ("bf16[<=8, 128]{1,0:T(8,128)(2,1)S(1)}", "(s4[?]{0:E(4)}, token[], ())"):
        shape = sx.parse_shape(text)
        print(shape, "is", sx.shape_to_type(shape))


# CHECK-LABEL: TEST: memrefs
# CHECK-NEXT: memref<2x3xf32>
# CHECK-NEXT: memref<2x3xf32, affine_map<(d0, d1) -> (d0 + d1 * 2)>>
@run
def memrefs():
    print(sx.shape_to_type("f32[2,3]{1,0}", memref=True))
    print(sx.shape_to_type("f32[2,3]{0,1}", memref=True))


# CHECK-LABEL: TEST: builders
# CHECK-NEXT: <TypeBuilder tensor<7x?xf32, #stablehlo.bounds<?, 4>>>
# CHECK-NEXT: NamedTensorType(tensor<2xi8, "a \22name\22">)
@run
def builders():
    print(sx.TypeBuilder.tensor([sx.Bounded(4)], np.float32).insert_dim(0, 7))
    print(repr(sx.NamedTensorType.get([2], np.int8, 'a "name"')))
