"""Every other float type in f32."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from stablehlo_ext._bindings import ir
from stablehlo_ext.passes.editing import remove_attributes
from stablehlo_ext.passes.emulate.emulation import (
    Emulation,
    Operand,
    Rule,
    bitcast,
    dtype_of,
    short_name,
)
from stablehlo_ext.tensor.promotion import DType
from stablehlo_ext.tensor.tensor import Tensor, elementwise
from stablehlo_ext.types.dtypes import ELEMENT_TYPES, element_info

_finfo: Any = ml_dtypes.finfo
_F32 = np.finfo(np.float32)
# Their results need no rounding, if their operands need none.
_EXACT = set(
    """abs ceil clamp compare floor is_finite maximum minimum negate real remainder
    round_nearest_afz round_nearest_even sign""".split()
)
_ROUNDED = set(
    """add atan2 batch_norm_inference cbrt cholesky convert convolution cosine divide dot
    dot_general dynamic_conv dynamic_iota exponential exponential_minus_one imag iota log
    log_plus_one logistic multiply power reduce_precision rsqrt sine sqrt subtract tan tanh
    triangular_solve""".split()
)
_HAS_IEEE_BITS = ("bf16", "f16", "f64")


def round_to(x: Tensor, dtype: DType) -> Tensor:
    """Rounds an f32 tensor to the nearest values of a narrower float type, ties to even."""
    info = _finfo(dtype)
    size, step = abs(x), float(info.smallest_subnormal)
    # Veltkamp's split. The product is exact, so a compiler may fuse it with the sum.
    scale = (size > 1).where(np.float32(2**-32), np.float32(1))
    scaled = x * scale
    shifted = scaled * 2.0 ** (_F32.nmant - info.nmant) + scaled
    rounded = (shifted - (shifted - scaled)) / scale
    if step > float(_F32.tiny):
        subnormal = elementwise("round_nearest_even", x / step) * step
        rounded = (size < float(info.tiny)).where(subnormal, rounded)
    if dtype.name.endswith("fnuz"):
        rounded = (rounded == 0).where(0, rounded)
    with np.errstate(invalid="ignore"):  # It is infinity, NaN or the largest number.
        limit = np.float32(np.inf).astype(dtype).astype(np.float32)
    overflows = (abs(rounded) > float(info.max)) | (size == np.inf)
    return Tensor.where(overflows, (x < 0).where(-limit, limit), rounded)


def _shifted(x: Tensor, left: int) -> Tensor:
    return x << left if left >= 0 else x >> -left


def _to_bits(x: Tensor, dtype: DType) -> Tensor:
    """The bits that the f32 values `x`, which `dtype` can hold, have in that type."""
    info = _finfo(dtype)
    word, extra = np.dtype(f"uint{max(info.bits, 32)}"), int(info.nmant - _F32.nmant)
    bits = bitcast(x, np.uint32).astype(word)
    moved = _shifted(bits & 0x7FFFFFFF, extra)
    if change := int(info.maxexp - _F32.maxexp) << int(info.nmant):
        infinity, tiny = (2**info.nexp - 1) << int(info.nmant), max(float(info.tiny), 2.0**-126)
        subnormal = (abs(x) / float(info.smallest_subnormal)).astype(word) if extra < 0 else 0
        normal = moved + change if change > 0 else moved - -change
        finite = (abs(x) < tiny).where(subnormal, normal)
        moved = (abs(x) < np.inf).where(finite, moved & (2**info.nmant - 1) | infinity)
    signed: Tensor = moved | (bits >> 31) << (info.bits - 1)
    return signed.astype(f"uint{info.bits}")


def _from_bits(bits: Tensor, dtype: DType) -> Tensor:
    """The f32 value of an unsigned integer's bits read as `dtype`. An f64 is rounded toward 0."""
    info = _finfo(dtype)
    width, fraction, extra = int(info.bits), int(info.nmant), int(info.nmant - _F32.nmant)
    word = bits.astype(f"uint{max(width, 32)}")
    magnitude = word & (2 ** (width - 1) - 1)
    change = int(info.maxexp - _F32.maxexp)
    normal = magnitude - (change << fraction) if change >= 0 else magnitude + (-change << fraction)
    size = bitcast(_shifted(normal, -extra).astype(np.uint32), np.float32)
    if change:
        exponent, infinity = magnitude >> fraction, (2**info.nexp - 1) << fraction
        subnormal = (
            magnitude.astype(np.float32) * float(info.smallest_subnormal) if extra < 0 else 0
        )
        size = (exponent <= max(change, 0)).where(subnormal, size)
        size = (exponent >= min(change + 255, 2**info.nexp - 1)).where(np.inf, size)
        size = (magnitude > infinity).where(np.nan, size)
    return ((word >> (width - 1)) == 1).where(-size, size)


class Floats(Emulation):
    """Holds a float in f32. The result of each op on a narrower type is rounded to that type."""

    partwise_reductions = ("add", "maximum", "minimum", "multiply")

    def _choose_parts(self, supported: Collection[str]) -> Mapping[str, Sequence[DType]]:
        # The types that end in FNU have no sign.
        names = [row.mlir for row in ELEMENT_TYPES if row.kind == "f" and row.mlir[-3:] != "FNU"]
        missing = [name for name in names if name not in supported and "f32" in supported]
        return dict.fromkeys(missing, (np.dtype(np.float32),))

    def split_array(self, array: NDArray[Any]) -> Sequence[NDArray[Any]]:
        if array.dtype == np.float64:  # Such constants as the largest f64 stay finite and not 0.
            limited = np.copysign(np.clip(abs(array), _F32.tiny, _F32.max), array)
            array = np.where(np.isfinite(array) & (array != 0), limited, array)
        return [array.astype(np.float32)]

    def normalize(self, part: Tensor, dtype: DType) -> Tensor:
        return part if dtype == np.float64 else round_to(part, dtype)

    def rule_for(self, op: ir.Operation) -> Rule | None:
        if (name := short_name(op)) == "bitcast_convert":
            ends = [dtype_of(value) for value in (op.operands[0], op.result)]
            is_known = all(
                element_info(d).mlir in _HAS_IEEE_BITS for d in filter(self.emulates, ends)
            )
            return self._bitcast if is_known else None
        if name in _EXACT:
            return lambda op, *operands: [self.repeat(op, [x.only.value for x in operands])]
        return self._rounded if name in _ROUNDED else None

    def _rounded(self, op: ir.Operation, *operands: Operand) -> Sequence[Tensor]:
        remove_attributes(op, ["algorithm"])  # It names the types of a product's operands.
        if short_name(op) != "convert":
            return self.compute_on_parts(op, *operands)
        target = dtype_of(op.result)
        if not self.emulates(target):
            return [operands[0].only.astype(target)]
        return [self.normalize(operands[0].only.astype(np.float32), target)]

    def _bitcast(self, op: ir.Operation, x: Operand) -> list[Tensor]:
        target = dtype_of(op.result)
        bits = _to_bits(x.only, x.dtype) if self.emulates(x.dtype) else x.only
        if not self.emulates(target):
            return [bitcast(bits, target)]
        return [_from_bits(bitcast(bits, f"uint{element_info(target).bits}"), target)]
