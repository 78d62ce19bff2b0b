"""Cholesky's factorization, its rank-one update, and the product that it undoes."""

from __future__ import annotations

from typing import Any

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
from stablehlo_ext.kernels.matrices import (
    adjoint,
    divide,
    first_failure,
    grid,
    no_failure,
    norm,
    vector_times,
)
from stablehlo_ext.ops.arrays import arange, at, concatenate, for_loop, updated, window
from stablehlo_ext.ops.declarations import Attr, Element, Operand, Result
from stablehlo_ext.ops.kinds import FLOAT
from stablehlo_ext.ops.tensor import Tensor, assume, full


def cholesky(a: Tensor, *, lower: bool) -> tuple[Tensor, Tensor]:
    """The factor, with zeros in its other triangle, and the order of the first bad minor."""
    n = a.shape[-1]
    # Row k of the upper factor is row k of the matrix, less what the rows above it account for.
    upper, j = adjoint(a) if lower else a, arange(n)

    def step(k: Tensor, r: Tensor, info: Tensor) -> Any:
        rest = at(upper, -2, k) - vector_times(at(r, -1, k).conj(), r)
        pivot = window(rest, -1, k, 1).real
        new = (j > k).where(divide(rest, pivot.sqrt()), (j == k).where(pivot.sqrt(), 0))
        return updated(r, -2, k, new[..., None, :]), first_failure(
            info, ~(pivot.squeeze(-1) > 0), k
        )

    r, info = for_loop(0, n, step, full(a.shape, 0, a.dtype), no_failure(a))
    return adjoint(r) if lower else r, info


class _Potrf(BuiltIn, abstract=True):
    method, cost, accuracy = "Cholesky, a row at a time", "n steps of n²", "As LAPACK's"

    a = matrix(SQUARE)
    factor = matrix_result(SQUARE, aliases="a")
    info = status()

    def _in_place(self, a: Tensor, lower: bool) -> Any:
        (factor, info), (i, j) = cholesky(a, lower=lower), grid(a)
        return (i >= j if lower else i <= j).where(factor, a), info


class LapackPotrf(_Potrf):
    target = lapack("potrf")
    uplo = letter("L")
    _uplo = one_of("uplo", "LU")

    def compute(self, a: Tensor) -> Any:
        return self._in_place(a, self.uplo == ord("L"))


class GpuPotrf(_Potrf):
    target = gpu("solver_potrf_ffi")
    lower = Attr(bool, default=True)

    def compute(self, a: Tensor) -> Any:
        return self._in_place(a, self.lower)


class GpuCholeskyUpdate(BuiltIn):
    """The upper factor of `r.T @ r + outer(w, w)`."""

    method, cost, accuracy = "Givens rotations", "n steps of n", "Backward stable"
    target = gpu("_cholesky_update_ffi")

    T = Element(FLOAT)
    r = Operand(type="T[n, n]")
    w = Operand(type="T[n]")
    factor = Result(type="T[n, n]", aliases="r")
    scratch = Result(type="T[n]", aliases="w")

    def compute(self, r: Tensor, w: Tensor) -> Any:
        j = arange(w.shape[0])

        def step(k: Tensor, r: Tensor, w: Tensor) -> Any:
            top = at(r, 0, k)
            x, y = window(top, 0, k, 1), window(w, 0, k, 1)
            length = norm(concatenate([x, y], 0))
            c, s = (length == 0).where(1, x / length), (length == 0).where(0, y / length)
            return updated(r, 0, k, (j >= k).where(c * top + s * w, top)[None]), c * w - s * top

        return for_loop(0, w.shape[0], step, r, w)


class GpuSyrk(BuiltIn):
    """`alpha * a @ a.T + beta * c`, or the same with `a` transposed, in the lower triangle."""

    method, cost, accuracy = "A matrix product", "n³", "As LAPACK's"
    target = gpu("solver_syrk_ffi")

    a = Operand(type="T[*batch, rows, columns]")
    c = Operand(type=SQUARE)
    alpha = Operand(type="T[]")
    beta = Operand(type="T[]")
    product = Result(type=SQUARE, aliases="c")
    transpose = Attr(bool, default=False)

    def compute(self, a: Tensor, c: Tensor, alpha: Tensor, beta: Tensor) -> Any:
        (i, j), product = grid(c), a.mT @ a if self.transpose else a @ a.mT
        return [
            (i >= j).where(alpha * assume(product, c.shape) + (beta == 0).where(0, beta * c), c)
        ]
