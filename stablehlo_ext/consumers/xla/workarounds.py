"""The known bugs of XLA's CPU client, and the rewrites that avoid them."""

from __future__ import annotations

from typing import Any

import numpy as np

from stablehlo_ext._bindings import ir, stablehlo
from stablehlo_ext.consumers.products import apply_dot_algorithm
from stablehlo_ext.consumers.workaround import Workaround, WorkaroundPass
from stablehlo_ext.passes.decompose.power import INTEGER_POWER
from stablehlo_ext.passes.editing import ints_attr, remove_attributes, retype
from stablehlo_ext.passes.tensor_rewrites import on_tensors
from stablehlo_ext.tensor.tensor import Tensor, full
from stablehlo_ext.types.dims import element_type, with_element


def _unsigned_bits(op: ir.Operation) -> None:
    """Makes `rng_bit_generator` return unsigned bits, and bitcasts them to the declared type."""
    element: Any = element_type(op.results[1])
    unsigned = with_element(op.results[1], ir.IntegerType.get_unsigned(element.width))
    retype(op.results[1], unsigned, "stablehlo.bitcast_convert")


def _crop_first(op: ir.Operation, x: Tensor, kernel: Tensor) -> None:
    """Moves the padding and dilation of a convolution into a `pad`, if some padding is negative."""
    padding = ints_attr(op, "padding", [0])
    if min(padding, default=0) >= 0 or 0 in op.result.type.shape:
        return
    axes = stablehlo.ConvDimensionNumbers(
        op.attributes["dimension_numbers"]
    ).input_spatial_dimensions
    gaps = np.subtract(ints_attr(op, "lhs_dilation", [1] * len(axes)), 1)
    edges = np.zeros((3, x.ndim), np.int64)
    edges[:, axes] = padding[::2], padding[1::2], gaps
    padded = stablehlo.pad(x.value, full((), 0, x.dtype).value, *edges.tolist())
    op.operands[0] = padded
    remove_attributes(op, ["padding", "lhs_dilation"])


XLA_WORKAROUNDS = WorkaroundPass(
    "xla-workarounds",
    "Avoids the bugs of XLA's CPU client.",
    [
        Workaround(
            "unsigned_bits",
            "It returns unsigned random bits, whatever type was declared.",
            "rng_bit_generator",
            _unsigned_bits,
        ),
        Workaround(
            "dot_algorithm",
            "It ignores or refuses most values of `algorithm`.",
            "dot_general",
            on_tensors(apply_dot_algorithm),
        ),
        Workaround(
            "integer_power",
            "It reads only the low six bits of an integer exponent.",
            "power",
            INTEGER_POWER,
        ),
        Workaround(
            "negative_padding",
            "It gets the negative padding of a convolution wrong.",
            "convolution",
            on_tensors(_crop_first),
            fixed_in="0.12",
        ),
    ],
)
