"""Bit operations, each from the others that the consumer has, or else from arithmetic.

Only `shift_left` relies on integers wrapping around.
"""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from stablehlo_ext._bindings import ir
from stablehlo_ext.passes.base import RewritePass
from stablehlo_ext.passes.decompose.choices import Has, choosing, splat_of
from stablehlo_ext.tensor.extents import is_static
from stablehlo_ext.tensor.tensor import Tensor, as_tensor, elementwise, full
from stablehlo_ext.types.dtypes import element_info

# A constant mask with more runs of ones than this costs more than any other operand.
_MAX_RUNS = 3


def width_of(x: Tensor) -> int:
    """The number of bits in an element."""
    return element_info(x.dtype).bits


def pattern(like: Tensor, bits: int) -> Tensor:
    """The 0-d integer with the dtype of `like` and the low bits of `bits`."""
    width = width_of(like)
    bits %= 2**width
    return full((), bits - 2**width * (like.kind == "i" and bits >> width - 1), like.dtype)


def quotient(x: Tensor, divisor: Any) -> Tensor:
    """`x // divisor` for numbers that are not negative, in one op."""
    return elementwise("divide", x, as_tensor(divisor, x.dtype))


def residue(x: Tensor, divisor: Any) -> Tensor:
    """`x % divisor` for numbers that are not negative, without `remainder`."""
    multiple: Tensor = quotient(x, divisor) * divisor
    return x - multiple


def split_top_bit(x: Tensor) -> tuple[Tensor, Tensor]:
    """Whether the highest bit is set, and the other bits as a number that is not negative."""
    top = pattern(x, 1 << width_of(x) - 1)
    is_set = x < 0 if x.kind == "i" else x >= top
    return is_set, x - is_set.where(top, 0)


def with_top_bit(is_set: Tensor, rest: Tensor) -> Tensor:
    """The inverse of `split_top_bit`."""
    return rest + is_set.where(pattern(rest, 1 << width_of(rest) - 1), 0)


def halvings(limit: int) -> list[int]:
    """The powers of two up to `limit`, from the largest. Some of them add up to any such number."""
    return [2**i for i in reversed(range(limit.bit_length()))]


def _not(has: Has, op: ir.Operation, x: Tensor) -> list[Tensor]:
    return [x.where(False, True) if x.kind == "b" else pattern(x, -1) - x]


def _masked(x: Tensor, mask: Any) -> Tensor | None:
    """`x & mask` as a sum over the mask's runs of ones, if it is a constant with few of them."""
    if mask is None:
        return None
    width = width_of(x)
    digits = f"{mask % 2**width:0{width}b}"
    runs = [run.span() for run in re.finditer("1+", digits[:0:-1])]
    if len(runs) > _MAX_RUNS:
        return None
    is_set, rest = split_top_bit(x)
    total = full(x.shape, 0, x.dtype)
    for i, (low, high) in enumerate(runs):
        part = rest if high == width - 1 else residue(rest, 2**high)
        part = quotient(part, 2**low) * 2**low if low else part
        total = total + part if i else part
    return with_top_bit(is_set, total) if digits[0] == "1" else total


def _and_by_planes(a: Tensor, b: Tensor) -> Tensor:
    """Gives each bit an element of its own, along a new dimension."""
    weights = as_tensor(np.array([2**i for i in range(width_of(a) - 1)], a.dtype))
    (top_a, rest_a), (top_b, rest_b) = split_top_bit(a), split_top_bit(b)

    def planes(x: Tensor) -> Tensor:
        x = x.reshape(-1) if is_static(x.shape) else x  # Some consumers limit the rank.
        return residue(quotient(x[..., None], weights), 2)

    total = (planes(rest_a) * planes(rest_b) * weights).sum(-1).astype(a.dtype)
    return with_top_bit(
        top_a.where(top_b, False), total.reshape(a.shape) if is_static(a.shape) else total
    )


def _and(has: Has, op: ir.Operation, a: Tensor, b: Tensor) -> list[Tensor]:
    if a.kind == "b":
        return [a.where(b, False)]
    if has(either := a | b):
        return [a - (either - b)]
    for x, mask in ((a, b), (b, a)):
        if (result := _masked(x, splat_of(mask.value))) is not None:
            return [result]
    if not has(a ^ b):
        return [_and_by_planes(a, b)]
    # a + b = (a ^ b) + 2 (a & b). For the halves of a and b, that sum cannot overflow.
    half_a, half_b = a >> 1, b >> 1
    return [half_a + half_b - (half_a ^ half_b) + (a - half_a - half_a) * (b - half_b - half_b)]


def _or(has: Has, op: ir.Operation, a: Tensor, b: Tensor) -> list[Tensor]:
    return [a.where(True, b) if a.kind == "b" else a - (a & b) + b]


def _xor(has: Has, op: ir.Operation, a: Tensor, b: Tensor) -> list[Tensor]:
    if a.kind == "b":
        return [(a & ~b) | (~a & b)]
    both = a & b
    return [(a - both) + (b - both)]


def _power_of_two(amount: Tensor, limit: int) -> tuple[Tensor | bool, Tensor]:
    """Whether `0 <= amount <= limit`, and then `2 ** amount`."""
    if (number := splat_of(amount.value)) is not None:
        is_inside = 0 <= number <= limit
        return is_inside, pattern(amount, 2 ** (number * is_inside))
    in_range = (amount >= 0) & (amount <= limit)
    rest, power = in_range.where(amount, 0), pattern(amount, 1)
    for step in halvings(limit):
        is_used = rest >= step
        rest, power = (
            is_used.where(rest - step, rest),
            power * is_used.where(pattern(rest, 2**step), 1),
        )
    return in_range, power


def _or_zero(is_kept: Tensor | bool, x: Tensor) -> Tensor:
    if isinstance(is_kept, Tensor):
        return is_kept.where(x, 0)
    return x if is_kept else full(x.shape, 0, x.dtype)


def _shift_left(has: Has, op: ir.Operation, x: Tensor, amount: Tensor) -> list[Tensor]:
    in_range, power = _power_of_two(amount, width_of(x) - 1)
    return [_or_zero(in_range, x * power)]


def _divided(x: Tensor, amount: Tensor) -> Tensor:
    """Shifts numbers that are not negative to the right."""
    in_range, power = _power_of_two(amount, width_of(x) - 1 - (x.kind == "i"))
    return _or_zero(in_range, quotient(x, power))


def _shift_right_arithmetic(has: Has, op: ir.Operation, x: Tensor, amount: Tensor) -> list[Tensor]:
    """Complements a negative number before the shift and after it, so that ones come in."""
    is_negative, ones = split_top_bit(x)[0], pattern(x, -1)
    positive = is_negative.where(ones - x, x)
    if not has(shifted := elementwise("shift_right_logical", positive, amount)):
        shifted = _divided(positive, amount)
    return [is_negative.where(ones - shifted, shifted)]


def _shift_right_logical(has: Has, op: ir.Operation, x: Tensor, amount: Tensor) -> list[Tensor]:
    """Shifts the sign bit by one place, after which the number is not negative."""
    if x.kind == "u":
        return [_divided(x, amount)]
    width, number = width_of(x), splat_of(amount.value)
    if number is not None and not 0 < number < width:
        return [_or_zero(number == 0, x)]

    def shifted(positive: Tensor, by: Tensor) -> Tensor:
        by = by.broadcast_to(x.shape)
        return result if has(result := positive >> by) else _divided(positive, by)

    is_negative, rest = split_top_bit(x)
    if number is not None:
        return [shifted(rest, amount) + is_negative.where(pattern(x, 1 << width - 1 - number), 0)]
    half = shifted(rest, pattern(x, 1)) + is_negative.where(pattern(x, 1 << width - 2), 0)
    return [(amount == 0).where(x, shifted(half, amount.maximum(-1) - 1))]


def _popcnt(has: Has, op: ir.Operation, x: Tensor) -> list[Tensor]:
    """Adds neighbouring fields of 1, 2, 4, ... bits."""
    (is_set, counts), width = split_top_bit(x), width_of(x)
    for field in reversed(halvings(width - 1)):
        mask = pattern(x, sum(2**i for i in range(width) if i // field % 2 == 0))
        counts = (counts & mask) + ((counts >> field) & mask)
    return [counts + is_set.where(pattern(x, 1), 0)]


def _count_leading_zeros(has: Has, op: ir.Operation, x: Tensor) -> list[Tensor]:
    """Finds the highest bit by bisection."""
    (is_set, rest), count = split_top_bit(x), pattern(x, width_of(x))
    for step in halvings(width_of(x) - 2):
        is_larger = rest >= 2**step
        rest, count = (
            is_larger.where(quotient(rest, 2**step), rest),
            is_larger.where(count - step, count),
        )
    return [is_set.where(0, count - rest)]


DECOMPOSE_BITS = RewritePass(
    "decompose-bits",
    "Rewrites bit operations with those that the consumer has, or as arithmetic.",
    choosing(
        {
            "and": _and,
            "count_leading_zeros": _count_leading_zeros,
            "not": _not,
            "or": _or,
            "popcnt": _popcnt,
            "shift_left": _shift_left,
            "shift_right_arithmetic": _shift_right_arithmetic,
            "shift_right_logical": _shift_right_logical,
            "xor": _xor,
        }
    ),
)
