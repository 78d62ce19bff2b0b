import hypothesis
import hypothesis.strategies as st
import numpy as np
import pytest
from support import T, build, constant

import stablehlo_ext as sx

LEAVES = st.builds(sx.ArrayShape, st.just(np.int32), st.lists(st.integers(1, 2), max_size=1))
NESTED = st.recursive(
    LEAVES, lambda inner: st.builds(sx.TupleShape, st.lists(inner, max_size=3)), max_leaves=8
)


def leaves_of(shape):
    if isinstance(shape, sx.TupleShape):
        return [leaf for element in shape.elements for leaf in leaves_of(element)]
    return [shape]


@hypothesis.given(NESTED)
def test_pack_and_flatten_are_inverses(shape):
    arrays = [np.full(leaf.dims, i, np.int32) for i, leaf in enumerate(leaves_of(shape))]

    def body(*values):
        packed = sx.pack_tuple(values, shape)
        assert packed.type == sx.shape_to_type(shape)
        return sx.pack_tuple(sx.flatten_tuple(packed), shape)

    results = sx.evaluate(build(arrays, body), *arrays)
    assert [r.tolist() for r in results] == [a.tolist() for a in arrays]


def test_a_mismatch_builds_nothing(m):
    values, nested = [constant(1.0), constant(1)], T("tuple<tuple<tensor<f64>>, tensor<i1>>")
    with pytest.raises(ValueError, match="2 leaves, got 1"):
        sx.pack_tuple(values[:1], nested)
    with pytest.raises(ValueError, match=r"values\[1\] must be a tensor<i1>"):
        sx.pack_tuple(values, nested)
    unranked = sx.custom_call("k", result_types=[T("tensor<*xf32>")], operands=[])
    with pytest.raises(TypeError, match="cannot hold"):
        sx.wrap_results_in_tuple(unranked)
    assert "tuple" not in str(m)


def test_types_that_are_no_tuple(m):
    op, scalar = constant(1.0).owner, T("tensor<f64>")
    assert sx.tuple_from_results(op, scalar) is op
    assert sx.untuple(scalar) == [scalar]
    assert [sx.is_empty_tuple(t) for t in (scalar, T("tuple<>"), T("tuple<tuple<>>"))] == [
        False,
        True,
        False,
    ]
