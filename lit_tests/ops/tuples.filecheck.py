# RUN: %PYTHON %s | FileCheck %s

import stablehlo_ext as sx
from stablehlo_ext import ir


def run(test):
    print("TEST:", test.__name__)
    with sx.module() as module:
        sx.function("main", [ir.Type.parse("tensor<f32>"), ir.Type.parse("tensor<i1>")])(test)
    print(module)


# CHECK-LABEL: TEST: pack_then_flatten
# CHECK:      %[[EMPTY:.*]] = stablehlo.tuple {{ *}}: tuple<>
# CHECK-NEXT: %[[INNER:.*]] = stablehlo.tuple %arg1 : tuple<tensor<i1>>
# CHECK-NEXT: %[[ALL:.*]] = stablehlo.tuple %arg0, %[[EMPTY]], %[[INNER]]
# CHECK-NEXT: %[[A:.*]] = stablehlo.get_tuple_element %[[ALL]][0]
# CHECK-NEXT: %[[LAST:.*]] = stablehlo.get_tuple_element %[[ALL]][2]
# CHECK-NEXT: %[[B:.*]] = stablehlo.get_tuple_element %[[LAST]][0]
# CHECK-NEXT: return %[[A]], %[[B]]
@run
def pack_then_flatten(a, b):
    nested = ir.Type.parse("tuple<tensor<f32>, tuple<>, tuple<tensor<i1>>>")
    return sx.flatten_tuple(sx.pack_tuple([a, b], nested))


# CHECK-LABEL: TEST: results
# CHECK:      %[[CALL:.*]]:2 = stablehlo.custom_call
# CHECK-NEXT: stablehlo.tuple %[[CALL]]#0, %[[CALL]]#1 : tuple<tensor<f32>, tensor<i1>>
# CHECK-NEXT: %[[FIRST:.*]] = stablehlo.tuple %[[CALL]]#0
# CHECK-NEXT: stablehlo.tuple %[[FIRST]], %[[CALL]]#1
@run
def results(a, b):
    call = sx.custom_call("pair", result_types=[a.type, b.type], operands=[])
    nested = ir.Type.parse("tuple<tuple<tensor<f32>>, tensor<i1>>")
    return sx.wrap_results_in_tuple(call), sx.tuple_from_results(call, nested)
