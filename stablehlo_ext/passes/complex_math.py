"""The functions of complex numbers, in real arithmetic that neither overflows nor cancels."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np

from stablehlo_ext.kernels.matrices import magnitude, make_complex
from stablehlo_ext.tensor.tensor import Tensor, elementwise, full


def is_negative(x: Tensor) -> Tensor:
    """Whether the sign bit is set, so also for -0.0. It is false for NaN."""
    return (x < 0) | (1 / x < 0)


def _times_i(z: Tensor) -> Tensor:
    return make_complex(-z.imag, z.real)


def _over_i(z: Tensor) -> Tensor:
    return make_complex(z.imag, -z.real)


def _over_real(z: Tensor, x: Tensor) -> Tensor:
    return make_complex(z.real / x, z.imag / x)


def _product(x: Tensor, y: Tensor) -> Tensor:
    """`x * y`, except that it is `y` where that is 0, even if `x` has overflowed."""
    return (y == 0).where(y, x * y)


def _is_infinite(z: Tensor) -> Tensor:
    return (abs(z.real) == np.inf) | (abs(z.imag) == np.inf)


def _aspect(z: Tensor) -> Tensor:
    """The smaller part's magnitude over the larger one's, or 0 if `z` is 0 or infinite."""
    small, large = abs(z.real).minimum(abs(z.imag)), magnitude(z)
    return ((small == 0) | (large == np.inf)).where(0, small / large)


def _abs(z: Tensor) -> Tensor:
    return _is_infinite(z).where(np.inf, magnitude(z) * (1 + _aspect(z) ** 2).sqrt())


def _sign(z: Tensor) -> Tensor:
    return (z == 0).where(z, _over_real(z, _abs(z)))


def _divide(z: Tensor, w: Tensor) -> Tensor:
    """Smith's method, with C's results for a divisor that is 0 or infinite."""
    is_wide = abs(w.real) >= abs(w.imag)
    # Turning both by a quarter makes the divisor's real part the larger one.
    turned, divisor = is_wide.where(z, _over_i(z)), is_wide.where(w, _over_i(w))
    # Halving keeps the sums of the largest numbers finite.
    scale = (magnitude(z).maximum(magnitude(w)) > 2.0**126).where(0.5, 1.0)
    a, b, c, d = (part * scale for x in (turned, divisor) for part in (x.real, x.imag))
    ratio = d / c
    quotient = _over_real(make_complex(a + b * ratio, b - a * ratio), c + d * ratio)
    vanishes = _is_infinite(w) & (magnitude(z) < np.inf)
    return (w == 0).where(_over_real(z, w.real), vanishes.where(0, quotient))


def _exp(z: Tensor) -> Tensor:
    half = (z.real / 2).exp()  # The whole may overflow where a part of the result does not.
    real, imag = (_product(half, _product(half, part)) for part in (z.imag.cos(), z.imag.sin()))
    return (half == 0).where(0, make_complex(real, imag))


def _expm1(z: Tensor) -> Tensor:
    growth = elementwise("exponential_minus_one", z.real)
    real = growth * z.imag.cos() - 2 * (z.imag / 2).sin() ** 2
    return make_complex(real, _product(z.real.exp(), z.imag.sin()))


def _log(z: Tensor) -> Tensor:
    large, small = magnitude(z), abs(z.real).minimum(abs(z.imag))
    is_near_one = (large > 0.5) & (large < 2)
    excess = is_near_one.where((large - 1) * (large + 1) + small * small, _aspect(z) ** 2)
    real = is_near_one.where(0, large.log()) + elementwise("log_plus_one", excess) / 2
    return make_complex(real, elementwise("atan2", z.imag, z.real))


def _log1p(z: Tensor) -> Tensor:
    plain = _log(make_complex(1 + z.real, z.imag))
    near = elementwise("log_plus_one", z.real * (2 + z.real) + z.imag**2) / 2
    return make_complex((magnitude(z) < 0.5).where(near, plain.real), plain.imag)


def _sqrt(z: Tensor) -> Tensor:
    scale = (magnitude(z) > 1).where(2.0, 0.5).astype(z.real.dtype)
    scaled = _over_real(z, scale * scale)
    large = (abs(z.imag) == np.inf).where(
        np.inf, ((abs(scaled.real) + _abs(scaled)) / 2).sqrt() * scale
    )
    small = (large == 0).where(0, (abs(z.imag) == np.inf).where(np.inf, abs(z.imag) / large / 2))
    real, imag = (z.real < 0).where(small, large), (z.real < 0).where(large, small)
    return make_complex(real, is_negative(z.imag).where(-imag, imag))


def _power(z: Tensor, w: Tensor) -> Tensor:
    size, angle = _abs(z), elementwise("atan2", z.imag, z.real)
    phase = w.real * angle + _product(size.log(), w.imag)
    # The real power is the more accurate, but may overflow where the product does not.
    real_power, damping = size**w.real, (-w.imag * angle).exp()
    radius = (w.imag == 0).where(real_power, (w.real * size.log() - w.imag * angle).exp())
    is_safe = (abs(real_power.log()) < 80) & (abs(w.imag * angle) < 80)
    radius = is_safe.where(real_power * damping, radius)
    value = make_complex(radius * phase.cos(), _product(radius, phase.sin()))
    return ((w == 0) | (z == 1)).where(1, (radius == 0).where(0, value))


def _sinh_and_cosh(x: Tensor) -> tuple[Tensor, Tensor]:
    half = (abs(x) / 2).exp()
    cosh, growth = half * (half / 2) + (-abs(x)).exp() / 2, elementwise("exponential_minus_one", x)
    sinh = (abs(x) < 1).where((growth + growth / (growth + 1)) / 2, cosh * x.tanh())
    return sinh, cosh


def _sine(z: Tensor) -> Tensor:
    sinh, cosh = _sinh_and_cosh(z.imag)
    return make_complex(_product(cosh, z.real.sin()), sinh * z.real.cos())


def _cosine(z: Tensor) -> Tensor:
    sinh, cosh = _sinh_and_cosh(z.imag)
    return make_complex(cosh * z.real.cos(), -_product(sinh, z.real.sin()))


def _tanh(z: Tensor) -> Tensor:
    (sinh, cosh), sine, cosine = _sinh_and_cosh(z.real), z.imag.sin(), z.imag.cos()
    divisor = sinh * sinh + cosine * cosine
    real = (abs(z.real) > 20).where(z.real.tanh(), sinh * cosh / divisor)
    return make_complex(real, sine * cosine / divisor)


def _atan2(y: Tensor, x: Tensor) -> Tensor:
    """The spec's formula, after scaling both operands so that their squares are finite."""
    scale = magnitude(x).maximum(magnitude(y))
    x, y = _over_real(x, scale), _over_real(y, scale)
    return _over_i(_log(_divide(x + _times_i(y), _sqrt(x * x + y * y))))


COMPLEX_FUNCTIONS: Mapping[str, Callable[..., Tensor]] = {
    "abs": _abs,
    "atan2": _atan2,
    "cbrt": lambda z: _power(z, full(z.shape, 1 / 3, z.dtype)),
    "cosine": _cosine,
    "divide": _divide,
    "exponential": _exp,
    "exponential_minus_one": _expm1,
    "log": _log,
    "log_plus_one": _log1p,
    "logistic": lambda z: 1 / (1 + _exp(-z)),
    "power": _power,
    "rsqrt": lambda z: _over_real(_sqrt(z).conj(), _abs(z)),
    "sign": _sign,
    "sine": _sine,
    "sqrt": _sqrt,
    "tan": lambda z: _over_i(_tanh(_times_i(z))),
    "tanh": _tanh,
}
