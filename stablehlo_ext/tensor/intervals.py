"""Interval arithmetic, which shows when a dynamic size fits an integer dtype."""

from __future__ import annotations

from typing import Any, NamedTuple

from stablehlo_ext.types.dtypes import element_info

_SMALL_FACTOR, _SMALL_TERM = 8, 2**24


class Interval(NamedTuple):
    """The integers from `low` to `high`, both included."""

    low: int
    high: int

    @staticmethod
    def of_dtype(dtype: Any) -> Interval:
        """Every value of an integer or boolean dtype."""
        info = element_info(dtype)
        if info.kind == "i":
            return Interval(-(2 ** (info.bits - 1)), 2 ** (info.bits - 1) - 1)
        return Interval(0, 2**info.bits - 1)

    def fits(self, dtype: Any) -> bool:
        """Whether the integer `dtype` holds every value of this interval."""
        return self.intersection(Interval.of_dtype(dtype)) == self

    def intersection(self, other: Interval) -> Interval:
        return Interval(max(self.low, other.low), min(self.high, other.high))


def hull(*numbers: int) -> Interval:
    """The smallest interval that holds `numbers`."""
    return Interval(min(numbers), max(numbers))


def result_interval(name: str, a: Interval, b: Interval) -> Interval | None:
    """An interval that holds every exact result of a binary operation, or None if none is known."""
    if name == "add":
        return Interval(a.low + b.low, a.high + b.high)
    if name == "subtract":
        return Interval(a.low - b.high, a.high - b.low)
    if name == "multiply":
        return hull(*[x * y for x in a for y in b])
    if name == "maximum":
        return Interval(max(a.low, b.low), max(a.high, b.high))
    if name == "minimum":
        return Interval(min(a.low, b.low), min(a.high, b.high))
    if name == "and" and max(a.low, b.low) >= 0:
        return Interval(0, min(x.high for x in (a, b) if x.low >= 0))
    if name == "mod":  # The result has the divisor's sign.
        is_at_most_a = a.low >= 0 and b.low >= -1
        return hull(0, min(b.low + 1, 0), min(b.high - 1, a.high) if is_at_most_a else b.high - 1)
    if name == "floor_divide" and b.low > 0:
        return hull(*[x // y for x in a for y in b])
    if name == "shift_right" or (name == "floor_divide" and b.low == 0):
        return hull(0, *a)
    return None


def size_interval(name: str, a: Interval, b: Interval) -> Interval | None:
    """`result_interval` for two dynamic sizes, or a dynamic size and a constant.

    Sizes have 32 bits in StableHLO. A sum or a small multiple of sizes, such as `2 * n + 1`, is
    assumed to fit them too. Otherwise no such expression could be combined with int32 indices.
    """
    result = result_interval(name, a, b)
    constants = [abs(x.low) for x in (a, b) if x.low == x.high]
    if name == "multiply":
        is_modest = len(constants) == 1 and constants[0] <= _SMALL_FACTOR
    else:
        is_modest = len(constants) < 2 and max(constants, default=0) <= _SMALL_TERM
    if result is not None and is_modest and hull(*a, *b).fits("int32"):
        return result.intersection(Interval.of_dtype("int32"))
    return result
