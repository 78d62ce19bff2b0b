"""64-bit integers as two 32-bit words."""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stablehlo_ext._bindings import ir
from stablehlo_ext.passes.decompose.choices import splat_of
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
    stack,
)
from stablehlo_ext.passes.emulate.unsigned import CLAMP_AS_EXTREMA
from stablehlo_ext.tensor.extents import MAX_EXTENT
from stablehlo_ext.tensor.indexing import for_loop
from stablehlo_ext.tensor.promotion import DType, real_dtype
from stablehlo_ext.tensor.tensor import Tensor, elementwise, full, widened
from stablehlo_ext.types.dtypes import element_info

_WORD = np.dtype(np.uint32)


class Words(NamedTuple):
    """The two ui32 halves of a 64-bit integer."""

    low: Tensor
    high: Tensor


def _constant(number: int, like: Tensor) -> Words:
    return Words(*(full(like.shape, word, _WORD) for word in divmod(number % 2**64, 2**32)[::-1]))


def _where(condition: Tensor, x: Words, y: Words) -> Words:
    return Words(*map(condition.where, x, y))


def _is_negative(x: Words) -> Tensor:
    return x.high.astype(np.int32) < 0


def _is_zero(x: Words) -> Tensor:
    return (x.low == 0) & (x.high == 0)


def _less(x: Words, y: Words, dtype: Any = np.uint64) -> Tensor:
    a, b = (z.high.astype(np.int32) if dtype == np.int64 else z.high for z in (x, y))
    return (a == b).where(x.low < y.low, a < b)


def _add(x: Words, y: Words) -> Words:
    low = x.low + y.low
    return Words(low, x.high + y.high + (low < x.low).astype(_WORD))


def _subtract(x: Words, y: Words) -> Words:
    return Words(x.low - y.low, x.high - y.high - (x.low < y.low).astype(_WORD))


def _negated_where(condition: Tensor, x: Words) -> Words:
    return _where(condition, _subtract(_constant(0, x.low), x), x)


def _multiply(x: Words, y: Words) -> Words:
    # The carry out of the low words comes from their halves, whose products fit a word.
    (a, b), (c, d) = ((word >> 16, word & 0xFFFF) for word in (x.low, y.low))
    middle = a * d + (b * d >> 16)
    carry = a * c + (middle >> 16) + ((middle & 0xFFFF) + b * c >> 16)
    return Words(x.low * y.low, x.low * y.high + x.high * y.low + carry)


def _unsigned_divmod(x: Words, y: Words) -> tuple[Words, Words]:
    """Long division. The dividend's bits leave at the top as the quotient's enter below."""

    def step(_: Tensor, *state: Tensor) -> list[Tensor]:
        bits, rest = Words(*state[:2]), _shift_left(Words(*state[2:]), 1)
        rest = Words(rest.low + (bits.high >> 31), rest.high)
        bits, fits = _shift_left(bits, 1), ~_less(rest, y)
        return [bits.low + fits.astype(_WORD), bits.high, *_where(fits, _subtract(rest, y), rest)]

    state = for_loop(0, 64, step, *x, *_constant(0, x.low))
    return Words(*state[:2]), Words(*state[2:])


def _divmod(x: Words, y: Words, dtype: DType) -> tuple[Words, Words]:
    if dtype == np.uint64:
        return _unsigned_divmod(x, y)
    a, b = _is_negative(x), _is_negative(y)
    quotient, rest = _unsigned_divmod(_negated_where(a, x), _negated_where(b, y))
    return _negated_where(a.where(~b, b) & ~_is_zero(y), quotient), _negated_where(a, rest)


def _shifted(word: Tensor, shift: Callable[[Tensor, Any], Tensor], count: Any) -> Tensor:
    """Shifts a word by an int or a tensor. A count outside 0..31 gives 0."""
    if isinstance(count, int) and not 0 < count < 32:
        return full(word.shape, 0, _WORD) if count else word
    return shift(word, count)


def _funnel(near: Tensor, far: Tensor, count: Any, shift: Any, back: Any) -> list[Tensor]:
    """Shifts two words as one, so that bits cross from `near` to `far`."""
    if isinstance(count, int) and count >= 32:
        return [_shifted(near, shift, count), _shifted(near, shift, count - 32)]
    crossing = _shifted(near, back, 32 - count)
    if not isinstance(count, int):
        crossing = crossing | shift(near, count - 32)
    return [_shifted(near, shift, count), _shifted(far, shift, count) | crossing]


def _shift_left(x: Words, count: Any) -> Words:
    return Words(*_funnel(x.low, x.high, count, operator.lshift, operator.rshift))


def _shift_right(x: Words, count: Any) -> Words:
    return Words(*_funnel(x.high, x.low, count, operator.rshift, operator.lshift)[::-1])


def _shift_right_arithmetic(x: Words, count: Any) -> Words:
    def flipped(words: Words) -> Words:
        return _where(_is_negative(x), Words(~words.low, ~words.high), words)

    return flipped(_shift_right(flipped(x), count))


def _shift_rule(shift: Callable[[Words, Any], Words]) -> Rule:
    def rule(op: ir.Operation, x: Operand, count: Operand) -> Words:
        number, (low, high) = splat_of(count.original), count.parts
        places = (high == 0).where(low.minimum(64), 64) if number is None else number % 2**64
        return shift(Words(*x.parts), places)

    return rule


def _rule(compute: Callable[..., Sequence[Tensor]]) -> Rule:
    """Makes a rule of a function of the operands' words, and then of their dtype."""
    return lambda op, *xs: compute(*[Words(*x.parts) for x in xs], xs[0].dtype)


def _bitwise(op: ir.Operation, *operands: Operand) -> list[Tensor]:
    return [elementwise(short_name(op), *[x.parts[i] for x in operands]) for i in (0, 1)]


def _compare(op: ir.Operation, left: Operand, right: Operand) -> list[Tensor]:
    x, y = Words(*left.parts), Words(*right.parts)
    if (direction := direction_of(op)) in ("eq", "ne"):
        is_equal = (x.low == y.low) & (x.high == y.high)
        return [is_equal if direction == "eq" else ~is_equal]
    return [compare_by(direction, x, y, lambda a, b: _less(a, b, left.dtype))]


def _sign(x: Words, _: DType) -> Words:
    one = _negated_where(_is_negative(x), _constant(1, x.low))
    return _where(_is_zero(x), x, one)


def _count_bits(op: ir.Operation, x: Operand) -> list[Tensor]:
    low, high = (elementwise(short_name(op), word) for word in x.parts)
    count = low + high if short_name(op) == "popcnt" else (high == 32).where(low + 32, high)
    return [count, full(count.shape, 0, _WORD)]


def _from_float(x: Tensor, dtype: DType) -> Words:
    """Converts a float. As in XLA, it saturates, and NaN gives 0."""
    x, limits = widened(x.real), np.iinfo(dtype)
    is_below, is_above = x <= float(limits.min), x >= float(limits.max)
    size = (is_below | is_above | (x != x)).where(0, abs(x))
    high = elementwise("floor", size / 2.0**32)
    words = _negated_where(x < 0, Words((size - high * 2.0**32).astype(_WORD), high.astype(_WORD)))
    words = _where(is_below, _constant(limits.min, x), words)
    return _where(is_above, _constant(limits.max, x), words)


def _to_float(x: Words, source: DType, dtype: DType) -> Tensor:
    wide = np.float64 if real_dtype(dtype) == np.float64 else np.float32
    is_negative = _is_negative(x) if source == np.int64 else full((), False, np.bool_)
    low, high = (word.astype(wide) for word in _negated_where(is_negative, x))
    size = high * 2.0**32 + low
    return is_negative.where(-size, size).astype(dtype)


_RULES: Mapping[str, Rule] = {
    **dict.fromkeys(["and", "not", "or", "xor"], _bitwise),
    **dict.fromkeys(["count_leading_zeros", "popcnt"], _count_bits),
    "abs": _rule(lambda x, _: _negated_where(_is_negative(x), x)),
    "add": _rule(lambda x, y, _: _add(x, y)),
    "compare": _compare,
    "divide": _rule(lambda x, y, dtype: _divmod(x, y, dtype)[0]),
    "maximum": _rule(lambda x, y, dtype: _where(_less(x, y, dtype), y, x)),
    "minimum": _rule(lambda x, y, dtype: _where(_less(x, y, dtype), x, y)),
    "multiply": _rule(lambda x, y, _: _multiply(x, y)),
    "negate": _rule(lambda x, _: _subtract(_constant(0, x.low), x)),
    "remainder": _rule(lambda x, y, dtype: _divmod(x, y, dtype)[1]),
    "shift_left": _shift_rule(_shift_left),
    "shift_right_arithmetic": _shift_rule(_shift_right_arithmetic),
    "shift_right_logical": _shift_rule(_shift_right),
    "sign": _rule(_sign),
    "subtract": _rule(lambda x, y, _: _subtract(x, y)),
}


class WideIntegers(Emulation):
    """Holds i64 and ui64 as two ui32 tensors, the low word first."""

    partwise_reductions = ("and", "or", "xor")
    expansions: ClassVar[Rewrites] = CLAMP_AS_EXTREMA

    def _choose_parts(self, supported: Collection[str]) -> Mapping[str, Sequence[DType]]:
        names = ["i64", "ui64"] if "i32" in supported and "i64" not in supported else []
        return {name: [_WORD, _WORD] for name in names if name not in supported}

    def split(self, x: Tensor) -> Sequence[Tensor]:
        words = bitcast(x, _WORD)
        return words[..., 0], words[..., 1]

    def join(self, parts: Sequence[Tensor], dtype: DType) -> Tensor:
        return bitcast(stack(parts), dtype)

    def split_array(self, array: NDArray[Any]) -> Sequence[NDArray[Any]]:
        return array.astype(_WORD), (array >> 32).astype(_WORD)

    def as_index(self, x: Operand) -> Tensor:
        low, high = (word.astype(np.int32) for word in x.parts)
        is_signed = x.dtype == np.int64
        fits = (low < 0).where((high == -1) & is_signed, high == 0)
        return fits.where(low, ((high < 0) & is_signed).where(-MAX_EXTENT, np.int32(MAX_EXTENT)))

    def rule_for(self, op: ir.Operation) -> Rule | None:
        own: dict[str, Rule] = {"bitcast_convert": self._bitcast, "convert": self._convert}
        own |= dict.fromkeys(["dynamic_iota", "iota"], self._iota)
        return {**_RULES, **own}.get(short_name(op))

    def _iota(self, op: ir.Operation, *shape: Operand) -> list[Tensor]:
        low = self.repeat(op, [x.only.value for x in shape])
        return [low, full(low.shape, 0, _WORD)]

    def _convert(self, op: ir.Operation, x: Operand) -> Sequence[Tensor]:
        target = dtype_of(op.result)
        if not self.emulates(x.dtype):
            return self._from_supported(x.only, target)
        words, info = Words(*x.parts), element_info(target)
        if self.emulates(target):
            return words
        if info.kind in "fc":
            return [_to_float(words, x.dtype, target)]
        if info.kind == "b":
            return [~_is_zero(words)]
        return [self.join(words, target) if info.bits == 64 else words.low.astype(target)]

    def _from_supported(self, x: Tensor, target: DType) -> Sequence[Tensor]:
        if x.kind in "fc":
            return _from_float(x, target)
        if element_info(x.dtype).bits == 64:
            return self.split(x)
        zero = full(x.shape, 0, _WORD)
        return x.astype(_WORD), (x < 0).where(2**32 - 1, zero) if x.kind == "i" else zero

    def _bitcast(self, op: ir.Operation, x: Operand) -> Sequence[Tensor]:
        target = dtype_of(op.result)
        old, new = element_info(x.dtype).bits, element_info(target).bits
        if self.emulates(x.dtype) and self.emulates(target):
            return x.parts
        if self.emulates(x.dtype):
            pieces = bitcast(stack(x.parts), target)
            return [pieces.reshape([*x.parts[0].shape, old // new]) if new < 32 else pieces]
        pieces = x.only.reshape([*x.only.shape[:-1], 2, 32 // old]) if old < 32 else x.only
        words = bitcast(pieces, _WORD)
        return words[..., 0], words[..., 1]
