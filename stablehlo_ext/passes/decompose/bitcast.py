"""`bitcast_convert` as arithmetic, which cannot see or set the sign and payload of a NaN."""

from __future__ import annotations

from typing import Any

import ml_dtypes
import numpy as np

from stablehlo_ext._bindings import ir
from stablehlo_ext.passes.base import RewritePass
from stablehlo_ext.passes.decompose.bits import (
    halvings,
    quotient,
    split_top_bit,
    width_of,
    with_top_bit,
)
from stablehlo_ext.passes.decompose.bodies import result_dtypes
from stablehlo_ext.passes.tensor_rewrites import on_tensors
from stablehlo_ext.tensor.indexing import concatenate
from stablehlo_ext.tensor.tensor import Tensor, full, widened
from stablehlo_ext.types.dtypes import element_info

# The floats that have IEEE 754's layout, with infinities and NaNs in the highest exponent.
IEEE_FLOATS = (
    "float16",
    "bfloat16",
    "float32",
    "float64",
    "float8_e5m2",
    "float8_e4m3",
    "float8_e3m4",
)
finfo: Any = ml_dtypes.finfo


def has_sign_bit(x: Tensor) -> Tensor:
    """Whether a float is negative or -0.0."""
    return (x < 0) | (1 / x < 0)


def _bits_of(x: Tensor) -> Tensor:
    """The bits of a float, as a signed integer of its width."""
    info, dtype = finfo(x.dtype), np.dtype(f"int{width_of(x)}")
    x = widened(x)
    # Scaling by a power of two is exact. It brings the number into [1, 2), unless it is subnormal.
    scaled, exponent = abs(x), full((), -info.minexp, dtype)
    for step in halvings(info.maxexp - 1):
        is_large, is_small = scaled >= 2.0**step, (scaled < 2.0 ** (1 - step)) & (exponent >= step)
        scaled = is_large.where(scaled * 2.0**-step, is_small.where(scaled * 2.0**step, scaled))
        exponent = is_large.where(exponent + step, is_small.where(exponent - step, exponent))
    unit, is_finite = 2**info.nmant, abs(x) < np.inf
    # The significand's leading one carries into the exponent. A subnormal number has none.
    finite = exponent * unit + (is_finite.where(scaled, 0) * unit).astype(dtype)
    infinity = full((), (2**info.nexp - 1) * unit, dtype)
    other = (x != x).where(infinity + unit // 2, infinity)
    return with_top_bit(has_sign_bit(x), is_finite.where(finite, other))


def _float_of(bits: Tensor, dtype: Any) -> Tensor:
    """The float whose bits are those of a signed integer."""
    info, (is_negative, rest) = finfo(dtype), split_top_bit(bits)
    unit, wide = 2**info.nmant, np.float64 if info.bits == 64 else np.float32
    field = quotient(rest, unit)
    fraction, exponent = rest - field * unit, field.maximum(1) + (info.minexp - 1)
    value = (field > 0).where(fraction + unit, fraction).astype(wide) * (1 / unit)
    is_small, remaining = exponent < 0, abs(exponent)
    for step in halvings(info.maxexp - 1):
        is_used = remaining >= step
        value = is_used.where(is_small.where(value * 2.0**-step, value * 2.0**step), value)
        remaining = is_used.where(remaining - step, remaining)
    other = (fraction == 0).where(full((), np.inf, wide), np.nan)
    value = (field == 2**info.nexp - 1).where(other, value)
    return is_negative.where(-value, value)


def _regrouped(x: Tensor, dtype: Any) -> Tensor:
    """Splits signed integers along a new last dimension, or joins them, with the low part first."""
    old, new = width_of(x), element_info(dtype).bits
    if new < old:
        parts = [(x >> start).astype(dtype)[..., None] for start in range(0, old, new)]
        return concatenate(parts, -1)
    if new == old:
        return x
    total = x[..., -1].astype(dtype)
    for i in reversed(range(new // old - 1)):
        part = x[..., i].astype(dtype)
        total = total * 2**old + (part < 0).where(part + 2**old, part)
    return total


def _bitcast_convert(op: ir.Operation, x: Tensor) -> list[Tensor] | None:
    source, target = element_info(x.dtype), element_info(*result_dtypes(op))
    if source == target:
        return [x]
    if not all(
        t.dtype.name in IEEE_FLOATS or (t.kind in "iu" and t.bits > 2) for t in (source, target)
    ):
        return None
    bits = _bits_of(x) if x.kind == "f" else x.astype(f"int{source.bits}")
    bits = _regrouped(bits, f"int{target.bits}")
    return [_float_of(bits, target.dtype) if target.kind == "f" else bits]


DECOMPOSE_BITCAST = RewritePass(
    "decompose-bitcast",
    "Rewrites `bitcast_convert` as arithmetic on the sign, the exponent and the fraction.",
    {"stablehlo.bitcast_convert": on_tensors(_bitcast_convert)},
)
