import hypothesis
import hypothesis.strategies as st
import ml_dtypes
import numpy as np
import pytest
from support import DTYPES, T, assert_same_bits

import stablehlo_ext as sx
from stablehlo_ext import ir
from stablehlo_ext.types.dtypes import element_info

pytestmark = pytest.mark.usefixtures("m")


def random_bits(dtype, shape, seed=0):
    count = int(np.prod(shape)) * dtype.itemsize
    stop = 2 ** min(element_info(dtype).bits, 8)
    return np.random.default_rng(seed).integers(0, stop, count, np.uint8).view(dtype).reshape(shape)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_any_bits_survive(dtype):
    for shape in [(), (1,), (0, 3), (2,), (8,), (3, 3), (41, 7)]:
        value = random_bits(dtype, shape)
        first = value.reshape(-1)[:1].reshape(()) if value.size else random_bits(dtype, ())
        for array in (
            value,
            value.T,
            np.flip(value),
            np.broadcast_to(first, shape),
            np.full(shape, first),
        ):
            attribute = sx.dense(array)
            assert attribute.type == sx.aval_to_ir_type(array)
            assert_same_bits(sx.to_numpy(attribute), array)


@pytest.mark.parametrize("dtype", [d for d in DTYPES if element_info(d).kind != "c"], ids=str)
def test_mlirs_parser_builds_the_same_attribute(dtype):
    kind, element = element_info(dtype).kind, sx.dtype_to_ir_type(dtype)
    values = {"b": [True, False, True], "u": [1, 0, 1], "i": [-2, 1, 0], "f": [1.0, 2.0, 4.0]}[kind]
    parsed = ir.Attribute.parse(f"dense<{str(values).lower()}> : tensor<3x{element}>")
    assert sx.dense(values, dtype) == parsed
    assert sx.to_numpy(parsed).tolist() == values
    splat = ir.Attribute.parse(f"dense<{str(values[0]).lower()}> : tensor<2x5x{element}>")
    assert sx.dense(np.full((2, 5), values[0], dtype)) == splat
    assert sx.to_numpy(splat).tolist() == [values[:1] * 5] * 2


@hypothesis.given(
    st.sampled_from(DTYPES), st.lists(st.integers(0, 4), max_size=3), st.integers(0, 99)
)
def test_round_trip(dtype, shape, seed):
    value = random_bits(dtype, shape, seed)
    assert_same_bits(sx.to_numpy(sx.dense(value)), value)


def test_big_endian_and_unused_bits():
    assert str(sx.dense(np.array([1, 2], ">i4"))) == "dense<[1, 2]> : tensor<2xi32>"
    assert sx.to_numpy(sx.dense(np.array([1 + 2j], ">c8"))).tolist() == [1 + 2j]
    assert sx.dense(np.uint8([0xFF, 1]).view(ml_dtypes.int4)) == sx.dense([-1, 1], ml_dtypes.int4)
    assert sx.dense(np.uint8([2, 0]).view(bool)) == sx.dense([True, False])


@pytest.mark.parametrize(
    ("value", "dtype", "expected"),
    [
        ([2**64 - 1, 1], None, np.uint64([2**64 - 1, 1])),
        ([2**63 + 1, 1.0], np.uint64, np.uint64([2**63 + 1, 1])),
        ([2**70], np.float32, np.float32([2.0**70])),
        ([3.0, -0.0], np.int8, np.int8([3, 0])),
        ([0.1, np.inf], np.float32, np.float32([0.1, np.inf])),
        ([65519.0], np.float16, np.float16([65504])),
        ([1 + 0j], np.float32, np.float32([1])),
        ([1, 0], bool, np.array([True, False])),
        ([], np.int32, np.int32([])),
        ([np.float32([0, -np.inf, 1e17])], None, np.float32([[0, -np.inf, 1e17]])),
        ([np.float16(1)], None, np.float16([1])),
        ([1e17, np.inf], None, np.float64([1e17, np.inf])),
    ],
)
def test_values_that_fit(value, dtype, expected):
    assert_same_bits(sx.to_numpy(sx.dense(value, dtype)), expected)


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (200, np.int8),
        (-1, np.uint64),
        (8, ml_dtypes.int4),
        (2, bool),
        (1.5, np.int32),
        (np.nan, np.int32),
        (2.0**63, np.int64),
        (2**63, np.int64),
        (2**64, None),
        ([2**63, -1], None),
        (1e39, np.float32),
        (65520.0, np.float16),
        (1j, np.float32),
        (1e39j, np.complex64),
        (np.inf, ml_dtypes.float8_e4m3fn),
        (500, ml_dtypes.float8_e4m3fn),
        (10**400, np.float64),
    ],
    ids=lambda value: str(value)[:20],
)
def test_values_that_do_not_fit(value, dtype):
    with pytest.raises(ValueError, match="does not fit"):
        sx.dense(value, dtype)


@pytest.mark.parametrize("value", ["12", None, [[1], [2, 3]], {"a": 1}, [object()]])
def test_not_numbers(value):
    with pytest.raises((TypeError, ValueError), match="value"):
        sx.dense(value)


def test_dense_ints():
    assert str(sx.dense_ints(range(4), (2, 2))) == "dense<[[0, 1], [2, 3]]> : tensor<2x2xi64>"
    assert sx.dense_ints([]).type == T("tensor<0xi64>")
    with pytest.raises(ValueError, match="shape"):
        sx.dense_ints([1, 2, 3], (2, 2))


def test_to_numpy_reads_other_attributes_into_a_new_array():
    for text, expected in [
        ("array<i32: 1, 2>", np.int32([1, 2])),
        ("dense<[3, 4]> : tensor<2xindex>", np.int64([3, 4])),
    ]:
        attribute = ir.Attribute.parse(text)
        sx.to_numpy(attribute)[0] = 9
        assert_same_bits(sx.to_numpy(attribute), expected)
    with pytest.raises(TypeError, match="dense"):
        sx.to_numpy(ir.UnitAttr.get())
