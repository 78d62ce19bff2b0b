"""Unitary reductions to Hessenberg and to tridiagonal form."""

from __future__ import annotations

from typing import Any

import numpy as np

from stablehlo_ext.kernels.base import (
    SQUARE,
    BuiltIn,
    gpu,
    lapack,
    letter,
    matrix,
    matrix_result,
    one_of,
    status,
)
from stablehlo_ext.kernels.matrices import diagonal, grid, hermitian, no_failure
from stablehlo_ext.kernels.qr import packed_column, reflect_columns, reflect_rows, reflector
from stablehlo_ext.ops.arrays import arange, at, for_loop
from stablehlo_ext.ops.declarations import Attr, Result, constraint
from stablehlo_ext.ops.tensor import Extent, Tensor, full
from stablehlo_ext.types.dims import at_most, shape


def hessenberg(a: Tensor, start: int = 0, stop: Extent | None = None) -> list[Tensor]:
    """H with the reflectors below it, and their `tau`s. Only rows `start` to `stop` are reduced."""
    n, (i, j) = a.shape[-1], grid(a)
    stop, rows = n if stop is None else stop, arange(n)

    def step(k: Tensor, a: Tensor, taus: Tensor) -> Any:
        column = at(a, -1, k)
        v, tau, beta = reflector((rows < stop).where(column, 0), k + 1)
        rest = (j > k).where(a, 0)
        rest = reflect_rows(v, tau.conj(), (i < stop).where(reflect_columns(rest, v, tau), rest))
        a = ((j == k) & (i < stop)).where(
            packed_column(column, k + 1, v, beta), (j > k).where(rest, a)
        )
        return a, (rows == k).where(tau, taus)

    packed, taus = for_loop(start, stop - 1, step, a, full(a.shape[:-1], 0, a.dtype))
    return [packed, taus[..., :-1]]


def tridiagonal(a: Tensor, *, lower: bool) -> list[Tensor]:
    """`a` with the reflectors in one triangle, the diagonal, the one beside it, and the `tau`s."""
    if not lower:  # LAPACK then starts from the last column.
        packed, *vectors = tridiagonal(a[..., ::-1, ::-1], lower=True)
        return [packed[..., ::-1, ::-1], *[x[..., ::-1] for x in vectors]]
    (packed, taus), (i, j) = hessenberg(hermitian(a, lower=True)), grid(a)
    kept = (i > j).where(packed, (i == j).where(packed.real, a))
    return [kept, diagonal(packed).real, diagonal(packed, 1).real[..., 1:], taus]


class Gehrd(BuiltIn):
    method, cost, accuracy = "Householder reflections", "n steps of n²", "LAPACK's factors"
    target = lapack("gehrd")

    a = matrix(SQUARE)
    packed = matrix_result(SQUARE, aliases="a")
    taus = Result(type="T[*batch, max(n - 1, 0)]")
    info = status()
    low, high = Attr(np.int32, default=1), Attr(np.int32)

    @constraint("C1", "1 <= low <= high <= the order of a")
    def _range(self) -> bool:
        return bool(1 <= self.low <= max(self.high, 1)) and at_most(
            int(self.high), shape(self.a)[-1]
        )

    def compute(self, a: Tensor) -> Any:
        return *hessenberg(a, int(self.low) - 1, int(self.high)), no_failure(a)


class _Sytrd(BuiltIn, abstract=True):
    method, cost, accuracy = Gehrd.method, Gehrd.cost, Gehrd.accuracy

    a = matrix(SQUARE)
    packed = matrix_result(SQUARE, aliases="a")
    d = Result(type="real(T)[*batch, n]")
    e = Result(type="real(T)[*batch, max(n - 1, 0)]")
    taus = Result(type="T[*batch, max(n - 1, 0)]")
    info = status()


class LapackSytrd(_Sytrd):
    target = lapack("sytrd", "hetrd")
    uplo = letter("L")
    _uplo = one_of("uplo", "LU")

    def compute(self, a: Tensor) -> Any:
        return *tridiagonal(a, lower=self.uplo == ord("L")), no_failure(a)


class GpuSytrd(_Sytrd):
    target = gpu("solver_sytrd_ffi")
    lower = Attr(bool, default=True)

    def compute(self, a: Tensor) -> Any:
        return *tridiagonal(a, lower=self.lower), no_failure(a)
