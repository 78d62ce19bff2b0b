"""Attributes, held to what StableHLO's own parser, printer and verifier say."""

import re

import hypothesis
import hypothesis.strategies as st
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from support import assert_same_bits, constant

import stablehlo_ext as sx
from stablehlo_ext import ir

pytestmark = pytest.mark.usefixtures("m")

CONVOLUTION = """
func.func @main(%x: tensor<?x?x?x1xf32>, %w: tensor<?x?x1x1xf32>) {{
  %y = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f],
      window = {{{}}} {{batch_group_count = 1 : i64, feature_group_count = 1 : i64}}
      : (tensor<?x?x?x1xf32>, tensor<?x?x1x1xf32>) -> tensor<?x?x?x1xf32>
  return
}}"""


def part(entries):
    return st.none() | st.tuples(entries, entries)


POSITIVE = part(st.integers(1, 9))
PAD = part(st.tuples(st.integers(-9, 9), st.integers(-9, 9)))


def convolution(module):
    return module.body.operations[0].entry_block.operations[0]


@hypothesis.given(st.builds(sx.Window, POSITIVE, PAD, POSITIVE, POSITIVE, part(st.booleans())))
def test_window_through_a_real_convolution(window):
    parsed = sx.parse(CONVOLUTION.format(window))
    assert sx.Window.from_op(convolution(parsed)) == window
    assert sx.Window.parse(re.search(r"window = \{(.*?)\}", str(parsed))[1]) == window

    built = sx.parse(CONVOLUTION.format(""))
    for name, attribute in window.to_attributes().items():
        convolution(built).attributes[name] = attribute
    assert str(built) == str(parsed)


@hypothesis.given(st.lists(st.tuples(st.integers(-1, 4), st.integers(-1, 4)), max_size=4))
def test_pairs_as_collective_permute_judges_them(pairs):
    attribute = sx.dense_ints(pairs, (len(pairs), 2))
    op = sx.stablehlo.CollectivePermuteOp(constant([1.0]), attribute)
    try:
        op.verify()
    except ir.MLIRError:
        with pytest.raises(sx.VerificationError):
            sx.verify_source_target_pairs(attribute)
    else:
        sx.verify_source_target_pairs(attribute)


@pytest.mark.parametrize(
    "value",
    [
        np.complex64(1 - 2j),
        np.full((2, 2), 3j, np.complex128),
        np.zeros((0, 2), np.complex64),
        np.complex64([[1 + 2j, complex(np.nan, -0.0)]]),
        np.arange(300).astype(np.complex64) * 1j,
        np.arange(3).astype(ml_dtypes.bfloat16),
    ],
    ids=lambda value: f"{value.dtype}{value.shape}",
)
def test_a_constant_op_can_be_read_even_when_it_is_complex(value):
    assert_same_bits(sx.to_numpy(constant(value)), value)


def test_jax_arrays():
    value = jnp.arange(6, dtype=jnp.bfloat16).reshape(2, 3).T
    assert_same_bits(sx.to_numpy(sx.dense(value)), value)


@pytest.mark.parametrize("value", [7.0, np.nan, np.inf])
def test_a_format_that_saturates_still_refuses(value):
    with pytest.raises(ValueError, match="does not fit"):
        sx.dense([1.0, value * 1.1], ml_dtypes.float4_e2m1fn)
