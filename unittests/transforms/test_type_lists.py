import hypothesis
import hypothesis.strategies as st

import stablehlo_ext as sx
from stablehlo_ext.transforms import arg_types

TYPES = [
    "f32[2,3]",
    "f32[<=2,3]{1,0:T(2,2)}",
    "(f32[], /*index=5, */s8[1])",
    "tensor<2x3xf32>",
    'tensor<2xf32, "a,>">',
    "tensor<2x!quant.uniform<i8:f32, 0.5:1>>",
]
MODULE = sx.parse("func.func @main(%x: tensor<?x?xf32>) { return }")


@hypothesis.given(st.lists(st.sampled_from(TYPES), max_size=4), st.sampled_from([",", " , "]))
def test_a_list_splits_into_its_entries(types, comma):
    assert arg_types.split_types(comma.join(types)) == types


PIECES = st.sampled_from([*TYPES, *'f32[ tensor< ! 2 x ? , ] > ( ) { } : <= /* " -1'.split()])


@hypothesis.given(st.lists(PIECES | st.text(max_size=2), max_size=6).map("".join))
def test_any_text_gives_types_or_a_value_error(text):
    try:
        [type] = arg_types.read_arg_types(MODULE.body.operations[0].operation, text)
    except ValueError:
        return
    assert (type.rank, type.has_static_shape) == (2, True)
