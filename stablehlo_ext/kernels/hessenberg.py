"""Householder reductions to Hessenberg form (`gehrd`) and to tridiagonal form (`sytrd`)."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from stablehlo_ext.declarations.fields import Attr, Result, constraint
from stablehlo_ext.kernels.base import (
    SQUARE,
    BuiltIn,
    char_attr,
    gpu_targets,
    info_result,
    lapack_targets,
    matrix_operand,
    matrix_result,
    one_of,
)
from stablehlo_ext.kernels.matrices import (
    diagonal,
    hermitian,
    index_grid,
    make_complex,
    outer,
    vecmat,
    zero_info,
)
from stablehlo_ext.kernels.qr import householder, packed_column, reflect_columns, reflect_rows
from stablehlo_ext.tensor.extents import Extent
from stablehlo_ext.tensor.indexing import arange, for_loop, index_in_dim
from stablehlo_ext.tensor.tensor import Tensor, full
from stablehlo_ext.types.dims import at_most, shape


def hessenberg(a: Tensor, start: int = 0, stop: Extent | None = None) -> list[Tensor]:
    """Returns H with the Householder vectors below its subdiagonal, and their `tau`s.

    Only rows and columns `start` to `stop - 1` are reduced, as with LAPACK's `ilo` and `ihi`.
    """
    n, (i, j) = a.shape[-1], index_grid(a)
    stop, rows = n if stop is None else stop, arange(n)

    def step(k: Tensor, a: Tensor, taus: Tensor) -> Any:
        column = index_in_dim(a, -1, k)
        v, tau, beta = householder((rows < stop).where(column, 0), k + 1)
        trailing = (j > k).where(a, 0)
        trailing = reflect_rows(
            v, tau.conj(), (i < stop).where(reflect_columns(trailing, v, tau), trailing)
        )
        a = ((j == k) & (i < stop)).where(
            packed_column(column, k + 1, v, beta), (j > k).where(trailing, a)
        )
        return a, (rows == k).where(tau, taus)

    packed, taus = for_loop(start, stop - 1, step, a, full(a.shape[:-1], 0, a.dtype))
    return [packed, taus[..., :-1]]


def tridiagonal(a: Tensor, *, lower: bool) -> list[Tensor]:
    """Returns LAPACK's packed matrix, the diagonal `d`, the off-diagonal `e` and the `tau`s.

    Only one triangle of `a` is read. The Householder vectors overwrite that triangle.
    """
    if not lower:  # LAPACK reduces an upper triangle from the last column backwards.
        packed, *vectors = tridiagonal(a[..., ::-1, ::-1], lower=True)
        return [packed[..., ::-1, ::-1], *[x[..., ::-1] for x in vectors]]
    n, (i, j) = a.shape[-1], index_grid(a)
    rows = arange(n)

    # The loop carries real and imaginary parts, because XLA does not vectorize complex arithmetic.
    def step(k: Tensor, taus: Tensor, *parts: Tensor) -> Any:
        column = _join([index_in_dim(part, -1, k) for part in parts])
        v, tau, beta = householder(column, k + 1)
        # By symmetry, reflecting from both sides is one rank-two update (LAPACK's `sytd2`).
        p = (rows > k).where(tau * _join(_product(vecmat, _split(v.conj()), parts)).conj(), 0)
        w = p - 0.5 * tau * (p.conj() * v).sum(-1, keepdims=True) * v
        vw, wv = (_product(outer, _split(x), _split(y.conj())) for x, y in ((v, w), (w, v)))
        finished = _split(packed_column(column, k + 1, v, beta))
        return (rows == k).where(tau, taus), *[
            (j == k).where(finished[c], (j > k).where(part - vw[c] - wv[c], part))
            for c, part in enumerate(parts)
        ]

    taus = full(a.shape[:-1], 0, a.dtype)
    taus, *parts = for_loop(0, n - 1, step, taus, *_split(hermitian(a, lower=True)))
    packed = _join(parts)
    kept = (i > j).where(packed, (i == j).where(packed.real, a))
    return [kept, diagonal(packed).real, diagonal(packed, 1).real[..., 1:], taus[..., :-1]]


def _split(x: Tensor) -> list[Tensor]:
    """Returns the real and imaginary parts of a complex tensor, or a real tensor alone."""
    return [x.real, x.imag] if x.kind == "c" else [x]


def _join(parts: Sequence[Tensor]) -> Tensor:
    """The inverse of `_split`."""
    return make_complex(*parts) if len(parts) == 2 else parts[0]


def _product(
    multiply: Callable[[Tensor, Tensor], Tensor], x: Sequence[Tensor], y: Sequence[Tensor]
) -> list[Tensor]:
    """Applies the bilinear function `multiply` to two split tensors, and returns a split tensor."""
    if len(x) == 1:
        return [multiply(x[0], y[0])]
    return [
        multiply(x[0], y[0]) - multiply(x[1], y[1]),
        multiply(x[0], y[1]) + multiply(x[1], y[0]),
    ]


class Gehrd(BuiltIn):
    method, cost, accuracy = "Householder reflections", "n steps of n²", "LAPACK's factors"
    target = lapack_targets("gehrd")

    a = matrix_operand(SQUARE)
    packed = matrix_result(SQUARE, aliases="a")
    taus = Result(type="T[*batch, max(n - 1, 0)]")
    info = info_result()
    low, high = Attr(np.int32, default=1), Attr(np.int32)

    @constraint("C1", "1 <= low <= high <= the order of a")
    def _range(self) -> bool:
        return bool(1 <= self.low <= max(self.high, 1)) and at_most(
            int(self.high), shape(self.a)[-1]
        )

    def compute(self, a: Tensor) -> Any:
        return *hessenberg(a, int(self.low) - 1, int(self.high)), zero_info(a)


class _Sytrd(BuiltIn, abstract=True):
    method, cost, accuracy = Gehrd.method, Gehrd.cost, Gehrd.accuracy

    a = matrix_operand(SQUARE)
    packed = matrix_result(SQUARE, aliases="a")
    d = Result(type="real(T)[*batch, n]")
    e = Result(type="real(T)[*batch, max(n - 1, 0)]")
    taus = Result(type="T[*batch, max(n - 1, 0)]")
    info = info_result()


class LapackSytrd(_Sytrd):
    target = lapack_targets("sytrd", "hetrd")
    uplo = char_attr("L")
    _uplo = one_of("uplo", "LU")

    def compute(self, a: Tensor) -> Any:
        return *tridiagonal(a, lower=self.uplo == ord("L")), zero_info(a)


class GpuSytrd(_Sytrd):
    target = gpu_targets("solver_sytrd_ffi")
    lower = Attr(bool, default=True)

    def compute(self, a: Tensor) -> Any:
        return *tridiagonal(a, lower=self.lower), zero_info(a)
