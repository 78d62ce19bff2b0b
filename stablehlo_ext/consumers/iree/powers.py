"""Powers, roots and their relatives, to within a few units in the last place."""

from __future__ import annotations

import math

import numpy as np

from stablehlo_ext.consumers.iree.angles import polynomial
from stablehlo_ext.passes.complex_math import is_negative
from stablehlo_ext.tensor.tensor import Tensor, elementwise

_ROOT_OF_A_HALF = int(np.float32(math.sqrt(0.5)).view(np.int32))


def _bits(x: Tensor) -> Tensor:
    return elementwise("bitcast_convert", x, dtype=np.int32)


def _from_bits(bits: Tensor) -> Tensor:
    return elementwise("bitcast_convert", bits, dtype=np.float32)


def _head(x: Tensor) -> Tensor:
    """The leading 12 bits of an f32. The product of two such numbers is exact."""
    return _from_bits(_bits(x) & -(2**12))


def _log2(x: Tensor) -> tuple[Tensor, Tensor]:
    """The logarithm of a positive, normal f32, as a head and a tail that have about 30 bits."""
    exponent = (_bits(x) - _ROOT_OF_A_HALF) >> 23
    mantissa, whole = _from_bits(_bits(x) - (exponent << 23)), exponent.astype(np.float32)
    # ln(mantissa) = 2 (s + s^3 / 3 + s^5 / 5 + ...), where s = (mantissa - 1) / (mantissa + 1).
    inverse, divisor_head = 1 / (mantissa + 1), _head(mantissa + 1)
    s_head, divisor_tail = _head((mantissa - 1) * inverse), mantissa - (divisor_head - 1)
    s_tail = (mantissa - 1 - s_head * divisor_head - s_head * divisor_tail) * inverse
    s = s_head + s_tail
    series = s_tail + s * s * s * polynomial(s * s, [1 / n for n in range(3, 13, 2)])
    factor = 2 / math.log(2)
    factor_head = round(factor * 2**10) / 2**10
    high, low = factor_head * s_head, (factor - factor_head) * s_head + factor * series
    head = _head(whole + high + low)
    return head, low - (head - whole - high)


def _positive_power(x: Tensor, y: Tensor) -> Tensor:
    """`2^(y log2(x))` in f32. The product has extra bits, as its error becomes the result's."""
    head, tail = _log2(x)
    # Beyond these limits the result is 0 or infinite anyway, unless `x` is 1.
    y = y.minimum(2.0**32).maximum(-(2.0**32))
    high, low = _head(y) * head, (y - _head(y)) * head + y * tail
    whole = elementwise("floor", high + low + 0.5)
    terms = [math.log(2) ** n / math.factorial(n) for n in range(8)]
    power = polynomial((high - whole + low).minimum(1).maximum(-1), terms)
    # 2^whole is applied in two halves, each of which is a normal number.
    exponent = whole.minimum(250).maximum(-250).astype(np.int32)
    for half in (exponent >> 1, exponent - (exponent >> 1)):
        power = power * _from_bits((half + 127) << 23)
    is_extreme = (x < np.finfo(np.float32).tiny) | (x == np.inf)
    extreme = ((x > 1) == (y > 0)).where(np.float32(np.inf), 0)
    return ((x != x) | (y != y)).where(np.nan, is_extreme.where(extreme, power))


def power(x: Tensor, y: Tensor) -> Tensor:
    """C's `pow`, in f32 or f64."""
    if x.dtype == np.float32:
        magnitude = _positive_power(abs(x), y)
    else:
        magnitude = elementwise("power", abs(x), y)
    magnitude = ((y == 0) | (x == -1) & (y == y) | (x == 1)).where(1, magnitude)
    # LLVM turns `floor(y) == y` into a call of `truncf`, which a generic CPU lacks.
    is_whole = ~(y - elementwise("floor", y) > 0)
    is_odd = y * 0.5 - elementwise("floor", y * 0.5) == 0.5
    signed = (is_negative(x) & is_odd).where(-magnitude, magnitude)
    return ((x < 0) & (x > -np.inf) & ~is_whole).where(np.nan, signed)


def cube_root(x: Tensor) -> Tensor:
    """The real cube root: an estimate, and one step of Newton's method."""
    root = ((x != x).where(0, abs(x)).log() / 3).exp()  # `exp` must not see a constant NaN.
    root = root + (abs(x) / (root * root) - root) / 3
    return ((x == 0) | ~(abs(x) < np.inf)).where(x, (x < 0).where(-root, root))


def exponential_minus_one(x: Tensor) -> Tensor:
    """Kahan's formula, in which the rounding error of `exp(x)` cancels."""
    u = x.exp()
    return (u == 1).where(x, (abs(x) < 1).where((u - 1) * (x / u.log()), u - 1))


def log_plus_one(x: Tensor) -> Tensor:
    """Kahan's formula, in which the rounding error of `1 + x` cancels."""
    u = 1 + x
    return ((u == 1) | (u == np.inf)).where(x, u.log() * (x / (u - 1)))


def tanh(x: Tensor) -> Tensor:
    """The hyperbolic tangent, from an exponential that cannot overflow."""
    t = exponential_minus_one(-2 * abs(x))
    return (x == 0).where(x, (x < 0).where(t, -t) / (t + 2))
