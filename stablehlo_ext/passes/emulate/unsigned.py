"""Unsigned integers in the signed type of the same width."""

from __future__ import annotations

import operator
from collections.abc import Collection, Mapping, Sequence
from typing import ClassVar

import numpy as np

from stablehlo_ext._bindings import ir
from stablehlo_ext.passes.driver import Rewrites
from stablehlo_ext.passes.editing import direction_of
from stablehlo_ext.passes.emulate.emulation import (
    Emulation,
    Operand,
    Rule,
    bitcast,
    compare_by,
    dtype_of,
    short_name,
)
from stablehlo_ext.passes.tensor_rewrites import on_tensors
from stablehlo_ext.tensor.promotion import DType, real_dtype
from stablehlo_ext.tensor.tensor import Tensor, elementwise, full, widened
from stablehlo_ext.types.dtypes import element_info

# These give the same bits whether their operands are signed or not.
_SIGNLESS = set(
    """add and count_leading_zeros dynamic_iota iota multiply negate not or popcnt shift_left
    shift_right_arithmetic shift_right_logical subtract xor""".split()
)
CLAMP_AS_EXTREMA: Rewrites = {
    "stablehlo.clamp": on_tensors(lambda op, low, x, high: [x.maximum(low).minimum(high)])
}


def _less(a: Tensor, b: Tensor) -> Tensor:
    """Unsigned `<`. A number that reads as negative is above every other."""
    return (a < 0).where((b < 0) & (a < b), (b < 0) | (a < b))


def _shift_right(x: Tensor, count: int) -> Tensor:
    return elementwise("shift_right_logical", x, full((), count, x.dtype))


def _compare(op: ir.Operation, x: Operand, y: Operand) -> list[Tensor]:
    if (direction := direction_of(op)) in ("eq", "ne"):
        return [getattr(operator, direction)(x.only, y.only)]
    return [compare_by(direction, x.only, y.only, _less)]


def _quotient(a: Tensor, b: Tensor) -> Tensor:
    """Unsigned division. Twice the quotient of half of `a` is at most 1 too small."""
    estimate = (b > 0).where(elementwise("divide", _shift_right(a, 1), b.maximum(1)) * 2, 0)
    return (b == 0).where(-1, _less(a - estimate * b, b).where(estimate, estimate + 1))


def _from_float(x: Tensor, signed: DType) -> Tensor:
    """Converts a float. As in XLA, it saturates, and NaN gives 0."""
    x, half = widened(x.real), 2 ** (element_info(signed).bits - 1)
    is_high, overflows = x >= float(half), x >= float(2 * half)
    # Floats this large have few bits, so the difference is exact.
    wrapped = is_high.where(x - float(2 * half), (x > 0).where(x, 0))
    return overflows.where(-1, overflows.where(0, wrapped).astype(signed))


def _to_float(x: Tensor, dtype: DType) -> Tensor:
    half = element_info(x.dtype).bits // 2
    wide = np.float64 if real_dtype(dtype) == np.float64 else np.float32
    high, low = _shift_right(x, half).astype(wide), (x & ((1 << half) - 1)).astype(wide)
    return (high * float(2**half) + low).astype(dtype)


_RULES: Mapping[str, Rule] = {
    "compare": _compare,
    "divide": lambda op, x, y: [_quotient(x.only, y.only)],
    "maximum": lambda op, x, y: [_less(x.only, y.only).where(y.only, x.only)],
    "minimum": lambda op, x, y: [_less(x.only, y.only).where(x.only, y.only)],
    "remainder": lambda op, x, y: [x.only - _quotient(x.only, y.only) * y.only],
}


class Unsigned(Emulation):
    """Holds ui32 in i32 and ui64 in i64, with the same bits."""

    partwise_reductions = ("add", "and", "multiply", "or", "xor")
    expansions: ClassVar[Rewrites] = CLAMP_AS_EXTREMA

    def _choose_parts(self, supported: Collection[str]) -> Mapping[str, Sequence[DType]]:
        widths = [n for n in (32, 64) if f"i{n}" in supported and f"ui{n}" not in supported]
        return {f"ui{n}": [np.dtype(f"int{n}")] for n in widths}

    def as_index(self, x: Operand) -> Tensor:
        return (x.only < 0).where(np.iinfo(x.only.dtype).max, x.only)

    def rule_for(self, op: ir.Operation) -> Rule | None:
        if (name := short_name(op)) in ("convolution", "dot", "dot_general"):
            # An unsigned operand cannot be extended as a signed one.
            ends = [value for value in op.operands if self.parts_for(value.type)]
            is_modular = all(dtype_of(value) == dtype_of(op.result) for value in ends)
            return self.compute_on_parts if is_modular else None
        if name in _SIGNLESS:
            return self.compute_on_parts
        return {**_RULES, "bitcast_convert": self._bitcast, "convert": self._convert}.get(name)

    def _held_in(self, op: ir.Operation) -> DType:
        return (self.parts_for(op.result.type) or [dtype_of(op.result)])[0]

    def _bitcast(self, op: ir.Operation, x: Operand) -> list[Tensor]:
        return [bitcast(x.only, self._held_in(op))]

    def _convert(self, op: ir.Operation, x: Operand) -> list[Tensor]:
        target, value = self._held_in(op), x.only
        if not self.emulates(x.dtype):
            return [_from_float(value, target) if value.kind in "fc" else value.astype(target)]
        if element_info(target).kind in "fc":
            return [_to_float(value, target)]
        is_extended = target.itemsize > value.dtype.itemsize
        return [value.astype(target) & 0xFFFFFFFF if is_extended else value.astype(target)]
