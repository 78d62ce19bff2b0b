"""Cholesky factorization (`potrf`), its rank-one update, and the symmetric product `syrk`."""

from __future__ import annotations

from typing import Any

from stablehlo_ext.declarations.fields import Attr, Element, Operand, Result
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
    adjoint,
    divide,
    index_grid,
    norm,
    record_failure,
    vecmat,
    zero_info,
)
from stablehlo_ext.tensor.indexing import (
    arange,
    concatenate,
    for_loop,
    index_in_dim,
    slice_in_dim,
    update_slice_in_dim,
)
from stablehlo_ext.tensor.tensor import Tensor, full, refine_shape
from stablehlo_ext.types.kinds import FLOAT


def cholesky(a: Tensor, *, lower: bool) -> tuple[Tensor, Tensor]:
    """Returns the Cholesky factor, with zeros in its other triangle, and `info`.

    This is the gaxpy form, computing `a = R^H R` one row of R at a time. `info` is the order of the
    first leading minor that is not positive definite, or 0.
    """
    n = a.shape[-1]
    upper, j = adjoint(a) if lower else a, arange(n)

    def step(k: Tensor, r: Tensor, info: Tensor) -> Any:
        # Row k of the Schur complement. Rows k and later of `r` are still zero.
        reduced = index_in_dim(upper, -2, k) - vecmat(index_in_dim(r, -1, k).conj(), r)
        pivot = slice_in_dim(reduced, -1, k, 1).real
        new_row = (j > k).where(divide(reduced, pivot.sqrt()), (j == k).where(pivot.sqrt(), 0))
        return update_slice_in_dim(r, -2, k, new_row[..., None, :]), record_failure(
            info, ~(pivot.squeeze(-1) > 0), k
        )

    r, info = for_loop(0, n, step, full(a.shape, 0, a.dtype), zero_info(a))
    return adjoint(r) if lower else r, info


class _Potrf(BuiltIn, abstract=True):
    method, cost, accuracy = "Cholesky, one row at a time", "n steps of n²", "As LAPACK's"

    a = matrix_operand(SQUARE)
    factor = matrix_result(SQUARE, aliases="a")
    info = info_result()

    def _in_place(self, a: Tensor, lower: bool) -> Any:
        """Returns `a` with one triangle overwritten by the factor, as in LAPACK, and `info`."""
        (factor, info), (i, j) = cholesky(a, lower=lower), index_grid(a)
        return (i >= j if lower else i <= j).where(factor, a), info


class LapackPotrf(_Potrf):
    target = lapack_targets("potrf")
    uplo = char_attr("L")
    _uplo = one_of("uplo", "LU")

    def compute(self, a: Tensor) -> Any:
        return self._in_place(a, self.uplo == ord("L"))


class GpuPotrf(_Potrf):
    target = gpu_targets("solver_potrf_ffi")
    lower = Attr(bool, default=True)

    def compute(self, a: Tensor) -> Any:
        return self._in_place(a, self.lower)


class GpuCholeskyUpdate(BuiltIn):
    """Computes the upper Cholesky factor of `r^T r + w w^T`, with one Givens rotation per row."""

    method, cost, accuracy = "Givens rotations", "n steps of n", "Backward stable"
    target = gpu_targets("_cholesky_update_ffi")

    T = Element(FLOAT)
    r = Operand(type="T[n, n]")
    w = Operand(type="T[n]")
    factor = Result(type="T[n, n]", aliases="r")
    scratch = Result(type="T[n]", aliases="w")

    def compute(self, r: Tensor, w: Tensor) -> Any:
        j = arange(w.shape[0])

        def step(k: Tensor, r: Tensor, w: Tensor) -> Any:
            row = index_in_dim(r, 0, k)
            x, y = slice_in_dim(row, 0, k, 1), slice_in_dim(w, 0, k, 1)
            radius = norm(concatenate([x, y], 0))
            # As in JAX, a row that needs no rotation keeps its sign.
            c, s = (y == 0).where(1, x / radius), (y == 0).where(0, y / radius)
            return update_slice_in_dim(
                r, 0, k, (j >= k).where(c * row + s * w, row)[None]
            ), c * w - s * row

        return for_loop(0, w.shape[0], step, r, w)


class GpuSyrk(BuiltIn):
    """Computes `alpha a a^T + beta c` in the lower triangle. `transpose` replaces `a` by `a^T`."""

    method, cost, accuracy = "A matrix product", "n³", "As LAPACK's"
    target = gpu_targets("solver_syrk_ffi")

    a = Operand(type="T[*batch, rows, columns]")
    c = Operand(type=SQUARE)
    alpha = Operand(type="T[]")
    beta = Operand(type="T[]")
    product = Result(type=SQUARE, aliases="c")
    transpose = Attr(bool, default=False)

    def compute(self, a: Tensor, c: Tensor, alpha: Tensor, beta: Tensor) -> Any:
        (i, j), product = index_grid(c), a.mT @ a if self.transpose else a @ a.mT
        return [
            (i >= j).where(
                alpha * refine_shape(product, c.shape) + (beta == 0).where(0, beta * c), c
            )
        ]
