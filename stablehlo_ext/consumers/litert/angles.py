"""The trigonometric functions of any f32 angle, in the few integer ops that LiteRT has."""

from __future__ import annotations

import math

import numpy as np

from stablehlo_ext.tensor.indexing import take
from stablehlo_ext.tensor.tensor import Tensor, as_tensor, elementwise

_INVERSE_TURN = 0x28BE60DB_9391054A_7F09D5F4_7D4D3770_36D8A566_4F10E410_7F9458EA  # 2^224 / (2 pi)


def _digits(exponent: int) -> list[int]:
    """The part of a turn that the last bit of a mantissa is worth, in 32, 12, 12 and 24 bits."""
    fraction = _INVERSE_TURN >> (224 + 150 - 80 - exponent)
    return [
        fraction >> 48 & 2**32 - 1,
        fraction >> 36 & 4095,
        fraction >> 24 & 4095,
        fraction % 2**24,
    ]


_DIGITS = np.array([_digits(exponent) for exponent in range(256)], np.uint32).view(np.int32)


def _reduced(x: Tensor, quarter_turns: int) -> Tensor:
    """An angle of about pi / 2 at most, with the same sine as `|x| + quarter_turns * pi / 2`.

    This is the method of Payne and Hanek. An integer product wraps, which drops the whole turns.
    The float products that follow are exact.
    """
    bits = elementwise("bitcast_convert", abs(x), dtype=np.int32).reshape(-1)
    exponent = bits >> 23
    mantissa, digits = (
        bits - (exponent - 1) * 2**23,
        take(as_tensor(_DIGITS), exponent.maximum(0), 0),
    )
    turn = mantissa * digits[:, 0] + quarter_turns * 2**30  # In units of 2^-32 turns.
    is_far_side = turn + 2**30 < 0
    rest = is_far_side.where(turn + -(2**31), turn).astype(np.float32)
    whole, high = mantissa.astype(np.float32), (mantissa >> 12).astype(np.float32) * 2**12
    for column, place in (1, 12), (2, 24), (3, 48):
        digit = digits[:, column].astype(np.float32) * 2.0**-place
        rest = rest + high * digit + (whole - high) * digit
    angle = rest * is_far_side.where(np.float32(-math.tau / 2**32), math.tau / 2**32)
    return (abs(x) < np.inf).where(angle.reshape(x.shape), np.nan)


def _taylor_sine(x: Tensor) -> Tensor:
    square, factor = x * x, as_tensor(0, np.float32)
    for n in range(13, 1, -2):
        factor = (factor + (-1) ** (n // 2) / math.factorial(n)) * square
    return x * (factor + 1)


def sine(x: Tensor) -> Tensor:
    """The sine of an f32 angle."""
    angle = _reduced(x, 0)
    return _taylor_sine((abs(x) < 1).where(x, (x < 0).where(-angle, angle)))


def cosine(x: Tensor) -> Tensor:
    """The cosine of an f32 angle."""
    return _taylor_sine(_reduced(x, 1))


def tangent(x: Tensor) -> Tensor:
    """The tangent of an f32 angle."""
    return sine(x) / cosine(x)
