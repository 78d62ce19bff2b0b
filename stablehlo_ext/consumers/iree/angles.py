"""The trigonometric functions, to within a few units in the last place at every angle."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from stablehlo_ext.passes.complex_math import is_negative
from stablehlo_ext.tensor.tensor import Tensor, as_tensor, elementwise

_INVERSE_TURN_BITS = 1216
_INVERSE_TURN = int(  # The leading bits of the fraction 1 / (2 pi).
    "28BE60DB9391054A7F09D5F47D4D377036D8A5664F10E4107F9458EAF7AEF1586DC91B8E9093"
    "74B801924BBA827464873F877AC72C4A69CFBA208D7D4BAED1213A671C09AD17DF904E64758E"
    "60D4CE7D272117E2EF7E4A0EC7FE25FFF7816603FBCBC462D6829B47DB4D9FB3C9F2C26DD3D1"
    "8FD9A797FA8B5D49EEB1FAF97C5ECF41CE7DE294A4BA9AFED7EC47E357421580CC11BF1EDAEA",
    16,
)


def polynomial(x: Tensor, coefficients: Sequence[float]) -> Tensor:
    """Evaluates a polynomial by Horner's rule. The constant term comes first."""
    total = as_tensor(coefficients[-1], x.dtype)
    for coefficient in coefficients[-2::-1]:
        total = total * x + coefficient
    return total


def _shift_right(x: Tensor, count: Tensor | int) -> Tensor:
    return elementwise("shift_right_logical", x, as_tensor(count, x.dtype))


def _inverse_turn(exponent: Tensor, info: np.finfo[np.floating]) -> list[Tensor]:
    """Three words of 1 / (2 pi), which start after its first `exponent - info.nmant` bits."""
    width, count = info.bits, info.maxexp // info.bits + 3
    table = _INVERSE_TURN >> (_INVERSE_TURN_BITS + info.nmant - count * width)
    words: list[Any] = np.frombuffer(table.to_bytes(count * width // 8), f">i{width // 8}").tolist()
    # Each high bit of the exponent drops words. A gather would be slower, as it is not vectorized.
    while step := (len(words) - 3) // 2:
        mask = exponent << (width - (step * width).bit_length()) >> (width - 1)
        words = [a ^ mask & (a ^ b) for a, b in zip(words, words[step:], strict=False)]
    shift = exponent & (width - 1)
    return [
        a << shift | _shift_right(_shift_right(b, 1), width - 1 - shift)
        for a, b in itertools.pairwise(words)
    ]


def _mantissa_and_exponent(x: Tensor) -> tuple[Tensor, Tensor]:
    """For a float of at least 1, its significand as an integer, and the floor of its logarithm."""
    if x.dtype == np.float32:
        bits = elementwise("bitcast_convert", x, dtype=np.int32)
        return bits & 0x7FFFFF | 0x800000, (bits >> 23) - 127
    # A bitcast would not compile where IREE computes f64 in f32.
    exponent = as_tensor(0, np.int64)
    for step in (2**n for n in range(9, -1, -1)):
        is_large = x >= 2.0**step
        x, exponent = is_large.where(x * 2.0**-step, x), is_large.where(exponent + step, exponent)
    return ((x < 2).where(x, 1) * 2.0**52).astype(np.int64), exponent


def reduce_angle(x: Tensor) -> tuple[Tensor, Tensor]:
    """Splits an f32 or f64 angle into quarter turns, modulo 4, and a rest of less than 1.

    This is the method of Payne and Hanek. The rest of an infinity is NaN. Every type in it has the
    width of `x`, because IREE does not fuse across a change of width, and may compute f64 in f32.
    """
    info, integer = np.finfo(x.dtype), np.dtype(f"i{x.dtype.itemsize}")
    width, digits = info.bits, info.nmant + 1
    mantissa, exponent = _mantissa_and_exponent(abs(x))
    # The earlier bits of 1 / (2 pi) would only give whole turns.
    first, second, third = _inverse_turn(exponent, info)
    middle = _shift_right(second, width - digits)
    last = _shift_right(second << digits | _shift_right(third, width - digits), width - digits)
    # Floats estimate the high half of `mantissa * middle`, and `error` makes up the difference.
    fraction = mantissa.astype(x.dtype) * 2.0**-digits
    carry = (fraction * middle.astype(x.dtype)).astype(integer)
    error = (mantissa * middle - (carry << digits)).astype(x.dtype) + fraction * last.astype(
        x.dtype
    )
    turn = mantissa * first + carry  # In units of 2^-width. It wraps, which drops the whole turns.
    quarters = (turn + 2 ** (width - 3)) >> (width - 2)
    rest = (turn << 2 >> 2).astype(x.dtype) + error * 2.0**-digits
    rest = rest * (math.tau / 2**width) + (x - x)
    is_small, is_backward = abs(x) < 1, x < 0
    return (
        is_small.where(0, is_backward.where(-quarters, quarters)),
        is_small.where(x, is_backward.where(-rest, rest)),
    )


def _sine_and_cosine(x: Tensor) -> tuple[Tensor, Tensor]:
    """Their Taylor series, with enough terms for an angle of less than 1."""
    count = 19 if x.dtype == np.float64 else 11
    square, terms = x * x, [(-1) ** (n // 2) / math.factorial(n) for n in range(count)]
    return x * polynomial(square, terms[1::2]), polynomial(square, terms[::2])


def sine(x: Tensor, quarter_turns: int = 0) -> Tensor:
    """The sine of an angle, to which `quarter_turns` are added exactly."""
    quarters, rest = reduce_angle(x)
    quarters, (near_sine, near_cosine) = quarters + quarter_turns, _sine_and_cosine(rest)
    value = (quarters & 1 == 0).where(near_sine, near_cosine)
    return (quarters & 2 == 0).where(value, -value)


def tangent(x: Tensor) -> Tensor:
    """The tangent of an angle."""
    quarters, rest = reduce_angle(x)
    is_even, (near_sine, near_cosine) = quarters & 1 == 0, _sine_and_cosine(rest)
    return is_even.where(near_sine, -near_cosine) / is_even.where(near_cosine, near_sine)


def atan2(y: Tensor, x: Tensor) -> Tensor:
    """The angle of the point `(x, y)`, in f32 or f64, with C's values at zeros and infinities."""
    small, large = abs(x).minimum(abs(y)), abs(x).maximum(abs(y))
    slope = (small == 0).where(0, (small == large).where(1, small / large))
    # atan(slope) = pi / 4 + atan((slope - 1) / (slope + 1)), which keeps the series short.
    is_steep = slope > 0.5
    near = is_steep.where((slope - 1) / (slope + 1), slope)
    terms = [(-1) ** n / (2 * n + 1) for n in range(1, 25 if x.dtype == np.float64 else 11)]
    angle = near + near * near * near * polynomial(near * near, terms)
    angle = is_steep.where(math.pi / 4 + angle, angle)
    angle = (abs(y) > abs(x)).where(math.pi / 2 - angle, angle)
    angle = is_negative(x).where(math.pi - angle, angle)
    return is_negative(y).where(-angle, angle)
