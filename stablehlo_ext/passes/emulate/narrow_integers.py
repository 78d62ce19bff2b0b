"""Integers of fewer than 32 bits in i32."""

from __future__ import annotations

import operator
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from stablehlo_ext._bindings import ir
from stablehlo_ext.passes.editing import direction_of
from stablehlo_ext.passes.emulate.emulation import (
    Emulation,
    Operand,
    Rule,
    bitcast,
    dtype_of,
    short_name,
)
from stablehlo_ext.tensor.intervals import Interval
from stablehlo_ext.tensor.promotion import DType, dtype_limits
from stablehlo_ext.tensor.tensor import Tensor, elementwise
from stablehlo_ext.types.dtypes import ELEMENT_TYPES, element_info

_IN_RANGE = set("and clamp maximum minimum or remainder sign xor".split())
_WRAPPED = set(
    """abs add convolution divide dot dot_general dynamic_conv dynamic_iota iota multiply negate not
    power shift_left subtract""".split()
)


def _wrap(x: Tensor, bits: int, kind: str) -> Tensor:
    """The low `bits` of an i32 tensor, as a signed number if `kind` is "i"."""
    half = 1 << (bits - 1)
    low = x & (2 * half - 1)
    return (low >= half).where(low - 2 * half, low) if kind == "i" else low


def _on_bits(op: ir.Operation, x: Operand, *others: Operand) -> list[Tensor]:
    """Computes an op that depends on the width of its first operand."""
    name, info = short_name(op), element_info(x.dtype)
    extended = _wrap(x.only, info.bits, "i" if name == "shift_right_arithmetic" else "u")
    result = elementwise(name, extended, *[other.only for other in others])
    result = result - (32 - info.bits) if name == "count_leading_zeros" else result
    return [_wrap(result, info.bits, info.kind)]


_RULES: Mapping[str, Rule] = {
    "compare": lambda op, x, y: [getattr(operator, direction_of(op))(x.only, y.only)],
    **dict.fromkeys(
        ["count_leading_zeros", "popcnt", "shift_right_arithmetic", "shift_right_logical"], _on_bits
    ),
}


class NarrowIntegers(Emulation):
    """Holds an integer's value in i32, and wraps the result of each op."""

    partwise_reductions = ("add", "and", "maximum", "minimum", "multiply", "or", "xor")

    def _choose_parts(self, supported: Collection[str]) -> Mapping[str, Sequence[DType]]:
        names = [row.mlir for row in ELEMENT_TYPES if row.kind in "iu" and 1 < row.bits < 32]
        missing = [name for name in names if name not in supported and "i32" in supported]
        return dict.fromkeys(missing, (np.dtype(np.int32),))

    def normalize(self, part: Tensor, dtype: DType) -> Tensor:
        return _wrap(part, element_info(dtype).bits, element_info(dtype).kind)

    def rule_for(self, op: ir.Operation) -> Rule | None:
        if (name := short_name(op)) == "bitcast_convert":
            ends = [element_info(dtype_of(value)) for value in (op.operands[0], op.result)]
            is_known = all(end.kind in "iu" or (end.kind == "f" and end.bits >= 32) for end in ends)
            return self._bitcast if is_known else None
        if name in _IN_RANGE:
            return lambda op, *operands: [self.repeat(op, [x.only.value for x in operands])]
        if name in _WRAPPED:
            return self.compute_on_parts
        return self._convert if name == "convert" else _RULES.get(name)

    def _convert(self, op: ir.Operation, x: Operand) -> list[Tensor]:
        target, value = dtype_of(op.result), x.only
        if not self.emulates(target):
            return [value.astype(target)]
        if value.kind in "fc":  # As in XLA, a float saturates.
            low, high = map(int, dtype_limits(target))
            value = value.real if value.real.dtype == np.float64 else value.astype(np.float32)
            return [value.maximum(low).minimum(high).astype(np.int32)]
        value = value.astype(np.int32)
        return [value if Interval.of_dtype(x.dtype).fits(target) else self.normalize(value, target)]

    def _bitcast(self, op: ir.Operation, x: Operand) -> list[Tensor]:
        target = dtype_of(op.result)
        old, new = element_info(x.dtype).bits, element_info(target).bits
        words = bitcast(x.only, np.int32) if old >= 32 else _wrap(x.only.astype(np.int32), old, "u")
        if old > new:
            places = np.arange(0, min(old, 32), new, dtype=np.int32)
            words = (words[..., None] >> places).reshape([*x.only.shape, old // new])
        elif old < new:
            places = np.arange(0, min(new, 32), old, dtype=np.int32)
            grouped = words.reshape([*words.shape[:-1], *[2] * (new == 64), len(places)])
            words = (grouped << places).sum(-1)
        if new >= 32:
            return [bitcast(words, target)]
        return [self.normalize(words, target) if self.emulates(target) else words.astype(target)]
