# RUN: %PYTHON %s | FileCheck %s

import numpy as np

import stablehlo_ext as sx
from stablehlo_ext import ir

A = sx.ShapedArray((2, 3), np.float32)
B = sx.ShapedArray((3, 4), np.int64)


def show(name, arguments, results, shapes=0, **options):
    print("TEST:", name)
    with sx.module() as module:

        @sx.function("main", arguments)
        def _(*values):
            if shapes:
                values, options["result_shapes"] = values[:-shapes], values[-shapes:]
            return sx.custom_call(name, result_types=results, operands=values, **options)

    assert module.operation.verify()
    print(module)


# CHECK-LABEL: TEST: plain
# CHECK: stablehlo.custom_call @plain(%arg0) {api_version = 2 : i32, backend_config = ""} : (tensor<2x3xf32>) -> tensor<3x4xi64>
show("plain", [A], [B])

# CHECK-LABEL: TEST: effect
# CHECK: stablehlo.custom_call @effect(%arg0) {backend_config = "", has_side_effect = true} : (tensor<2x3xf32>) -> tensor<3x4xi64>
show("effect", [A], [B], api_version=1, has_side_effect=True)

# CHECK-LABEL: TEST: opaque
# CHECK: stablehlo.custom_call @opaque(%arg0) {backend_config = "hi\FF\00\22"} : (tensor<2x3xf32>) -> tensor<3x4xi64>
show("opaque", [A], [B], api_version=1, backend_config=b'hi\xff\x00"')

# CHECK-LABEL: TEST: callees
# CHECK: stablehlo.custom_call @callees(%arg0) {backend_config = "", called_computations = [@f, @"g h"]} : (tensor<2x3xf32>) -> tensor<3x4xi64>
show("callees", [A], [B], api_version=1, called_computations=["f", "g h"])

# CHECK-LABEL: TEST: alias
# CHECK: stablehlo.custom_call @alias(%arg0, %arg1) {backend_config = "", output_operand_aliases = [#stablehlo.output_operand_alias<output_tuple_indices = [0], operand_index = 1, operand_tuple_indices = []>]} : (tensor<2x3xf32>, tensor<3x4xi64>) -> (tensor<3x4xi64>, tensor<2x3xf32>)
show("alias", [A, B], [B, A], api_version=1, operand_output_aliases={1: 0})

# CHECK-LABEL: TEST: only_result
# CHECK: output_operand_alias<output_tuple_indices = [], operand_index = 0, operand_tuple_indices = []>
show("only_result", [A], [A], operand_output_aliases={0: 0})

# CHECK-LABEL: TEST: orders
# CHECK: stablehlo.custom_call @orders(%arg0, %arg1) {backend_config = "", operand_layouts = [dense<[0, 1]> : tensor<2xindex>, dense<[1, 0]> : tensor<2xindex>], result_layouts = [dense<[1, 0]> : tensor<2xindex>, dense<[0, 1]> : tensor<2xindex>]} : (tensor<2x3xf32>, tensor<3x4xi64>) -> (tensor<3x4xi64>, tensor<2x3xf32>)
show(
    "orders",
    [A, B],
    [B, A],
    api_version=1,
    operand_layouts=[(0, 1), None],
    result_layouts=[None, (0, 1)],
)

# CHECK-LABEL: TEST: typed
# CHECK: {backend_config = "", mhlo.backend_config = {n = 3 : i64, on = true, scale = 5.000000e-01 : f32, sizes = dense<[1, 2]> : tensor<2xi32>, uplo = 76 : ui8}}
show(
    "typed",
    [],
    [],
    backend_config={
        "uplo": np.uint8(76),
        "n": 3,
        "on": True,
        "scale": np.float32(0.5),
        "sizes": np.int32([1, 2]),
    },
)

# CHECK-LABEL: TEST: ffi
# CHECK: @ffi() {api_version = 4 : i32, backend_config = {mode = "fast"}}
show("ffi", [], [], api_version=4, backend_config={"mode": "fast"})

# CHECK-LABEL: TEST: ffi_bare
# CHECK: @ffi_bare() {api_version = 4 : i32} :
show("ffi_bare", [], [], api_version=4)

# CHECK-LABEL: TEST: dynamic
# CHECK: @dynamic(%arg0, %arg1)
# CHECK-SAME: indices_of_shape_operands = dense<1> : tensor<1xi64>
# CHECK-SAME: operand_layouts = [dense<[0, 1]> : tensor<2xindex>, dense<0> : tensor<1xindex>]
# CHECK-SAME: -> tensor<?x3xf32>
show(
    "dynamic",
    [A, sx.ShapedArray([2], np.int32)],
    [sx.ShapedArray([None, 3], np.float32)],
    shapes=1,
    operand_layouts=[(0, 1)],
)

# CHECK-LABEL: TEST: token
# CHECK: operand_layouts = [dense<> : tensor<0xindex>]
# CHECK-SAME: (!stablehlo.token) -> !stablehlo.token
show("token", [sx.TokenShape()], [sx.TokenShape()], operand_layouts=[()])

with sx.make_ir_context():
    PAIR = ir.Type.parse("tuple<tensor<3x4xi64>, tensor<2x3xf32>>")

    # CHECK-LABEL: TEST: paths
    # CHECK: output_operand_alias<output_tuple_indices = [1], operand_index = 0, operand_tuple_indices = [1]>
    show("paths", [PAIR], [PAIR], operand_output_aliases={(0, 1): (1,)})

    # CHECK-LABEL: TEST: tuple_layouts
    # CHECK: result_layouts = [dense<[1, 0]> : tensor<2xindex>, dense<[0, 1]> : tensor<2xindex>]
    show("tuple_layouts", [], [PAIR], result_layouts=[None, (0, 1)])
