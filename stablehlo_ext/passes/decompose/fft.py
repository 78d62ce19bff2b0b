"""Fourier transforms of any length, as small matrix products in O(n log n)."""

from __future__ import annotations

import numpy as np

from stablehlo_ext._bindings import ir, stablehlo
from stablehlo_ext.attributes.literals import to_numpy
from stablehlo_ext.kernels.matrices import divide
from stablehlo_ext.passes.base import RewritePass
from stablehlo_ext.passes.tensor_rewrites import on_tensors
from stablehlo_ext.tensor.indexing import arange, concatenate, slice_in_dim, take
from stablehlo_ext.tensor.promotion import complex_dtype, real_dtype
from stablehlo_ext.tensor.tensor import Tensor, as_tensor, full, refine_shape

# Up to this length, one product with the whole matrix is the fastest way.
_DIRECT = 64


def _roots(x: Tensor, exponents: np.ndarray, n: int) -> Tensor:
    return as_tensor(np.exp(-2j * np.pi * (exponents % n) / n), x.dtype)


def _forward(x: Tensor) -> Tensor:
    """Transforms the last dimension, whose size must be static."""
    *batch, n = x.shape
    if n <= _DIRECT:
        return (x[..., None, :] @ _roots(x, np.outer(range(n), range(n)), n)).squeeze(-2)
    radix = next((r for r in range(_DIRECT // 2, 1, -1) if n % r == 0), None)
    if radix is None:
        return _bluestein(x)
    # Cooley and Tukey: short transforms down the columns, twiddles, and long ones along the rows.
    rest = n // radix
    columns = _roots(x, np.outer(range(radix), range(radix)), radix) @ x.reshape(
        *batch, radix, rest
    )
    return _forward(columns * _roots(x, np.outer(range(radix), range(rest)), n)).mT.reshape(
        *batch, n
    )


def _bluestein(x: Tensor) -> Tensor:
    """Transforms a length with no small factor, as a convolution at a power of two."""
    *batch, n = x.shape
    size, k = 1 << (2 * n - 2).bit_length(), np.arange(n)
    chirp, kernel = np.exp(-1j * np.pi * (k * k % (2 * n)) / n), np.zeros(size, complex)
    kernel[k] = kernel[-k] = chirp.conj()
    chirped = concatenate([x * as_tensor(chirp, x.dtype), full([*batch, size - n], 0, x.dtype)], -1)
    product = _forward(chirped) * as_tensor(np.fft.fft(kernel) / size, x.dtype)
    return slice_in_dim(_forward(product.conj()).conj(), -1, 0, n) * as_tensor(chirp, x.dtype)


def _along(x: Tensor, axis: int, *, inverse: bool) -> Tensor:
    order = list(range(x.ndim))
    order[axis], order[-1] = order[-1], order[axis]
    x = x.transpose(order)
    if inverse:
        return divide(
            _forward(x.conj()).conj(), as_tensor(x.shape[-1], real_dtype(x.dtype))
        ).transpose(order)
    return _forward(x).transpose(order)


def _fft(op: ir.Operation, x: Tensor) -> list[Tensor]:
    kind = stablehlo.FftTypeAttr(op.attributes["fft_type"]).value
    lengths = to_numpy(op.attributes["fft_length"]).tolist()
    batch, n = x.shape[: -len(lengths)], lengths[-1]
    half = n and n // 2 + 1
    if 0 in lengths:
        return [full([*batch, *lengths[:-1], half if kind == "RFFT" else n], 0, x.dtype)]
    x = refine_shape(x, [*batch, *lengths[:-1], half if kind == "IRFFT" else n]).astype(
        complex_dtype(x.dtype)
    )
    if kind == "RFFT":
        x = slice_in_dim(_forward(x), -1, 0, half)
    for axis in range(-len(lengths), -1 if kind in ("RFFT", "IRFFT") else 0):
        x = _along(x, axis, inverse=kind.startswith("I"))
    if kind == "IRFFT":
        k = arange(n)
        mirrored = take(x, k.minimum(n - k), -1)
        x = _along((k < half).where(mirrored, mirrored.conj()), -1, inverse=True)
    return [x]


DECOMPOSE_FFT = RewritePass(
    "decompose-fft",
    "Rewrites `fft` as products with small constant matrices.",
    {"stablehlo.fft": on_tensors(_fft)},
)
