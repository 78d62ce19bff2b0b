"""Solvers for triangular systems (`trsm`) and tridiagonal systems (`gtsv`)."""

from __future__ import annotations

from typing import Any

from stablehlo_ext.declarations.fields import Operand, Result, constraint
from stablehlo_ext.kernels.base import (
    MATRIX,
    BuiltIn,
    char_attr,
    gpu_targets,
    info_result,
    lapack_targets,
    matrix_operand,
    matrix_result,
    one_of,
)
from stablehlo_ext.kernels.matrices import divide, nan_if_failed, vecmat, zero_info
from stablehlo_ext.tensor.extents import same_size
from stablehlo_ext.tensor.indexing import (
    arange,
    concatenate,
    for_loop,
    index_in_dim,
    slice_in_dim,
    take,
    update_slice_in_dim,
)
from stablehlo_ext.tensor.tensor import Tensor, full, refine_shape
from stablehlo_ext.types.dims import compatible, shape


def triangular_solve(
    a: Tensor, b: Tensor, *, left: bool, lower: bool, transpose: bool, conjugate: bool, unit: bool
) -> Tensor:
    """Solves `op(a) x = b`, or `x op(a) = b` if not `left`, by forward or back substitution.

    Only one triangle of `a` is read. With `unit`, its diagonal is taken to be 1.
    """
    a, b = a.conj() if conjugate else a, b if left else b.mT
    if transpose == left:
        a, lower = a.mT, not lower
    n, b = a.shape[-1], refine_shape(b, [*a.shape[:-1], None])
    j = arange(n)

    def step(iteration: Tensor, x: Tensor) -> Any:
        k = iteration if lower else n - 1 - iteration
        coefficients = index_in_dim(a, -2, k)
        residual = index_in_dim(b, -2, k) - vecmat(
            (j < k if lower else j > k).where(coefficients, 0), x
        )
        solved = residual if unit else divide(residual, slice_in_dim(coefficients, -1, k, 1))
        return [update_slice_in_dim(x, -2, k, solved[..., None, :])]

    [x] = for_loop(0, n, step, full(b.shape, 0, b.dtype))
    return x if left else x.mT


def tridiagonal_solve(dl: Tensor, d: Tensor, du: Tensor, b: Tensor) -> Any:
    """Solves a tridiagonal system by Gaussian elimination with partial pivoting.

    As `gtsv` does, it returns U's second superdiagonal, diagonal and first superdiagonal, then the
    solution and `info`.
    """
    n, i = d.shape[-1], arange(d.shape[-1])
    if same_size(n, 0):
        return dl, d, du, b, zero_info(b)
    # Each row holds three coefficients, starting at the pivot column, and its right-hand sides.
    bands = [band[..., None] for band in (dl, d, (i < n - 1).where(du, 0))]
    rows = concatenate([*bands, b], -1)
    nrhs, zero = b.shape[-1], full([*b.shape[:-2], 1, 1], 0, b.dtype)

    def drop_leading(x: Tensor) -> Tensor:
        """Shifts a row's coefficients left by one, for the next pivot column."""
        return refine_shape(
            concatenate([slice_in_dim(x, -1, 1, 2), zero, slice_in_dim(x, -1, 3, nrhs)], -1),
            x.shape,
        )

    def eliminate(k: Tensor, u: Tensor, current: Tensor) -> Any:
        below = slice_in_dim(rows, -2, k + 1, 1)
        cabs1 = [slice_in_dim(abs(x.real) + abs(x.imag), -1, 0, 1) for x in (current, below)]
        pivot_row, other_row = (
            (cabs1[0] < cabs1[1]).where(below, current),
            (cabs1[0] < cabs1[1]).where(current, below),
        )
        pivot = slice_in_dim(pivot_row, -1, 0, 1)
        multiplier = (pivot == 0).where(0, divide(slice_in_dim(other_row, -1, 0, 1), pivot))
        return update_slice_in_dim(u, -2, k, pivot_row), drop_leading(
            other_row - multiplier * pivot_row
        )

    u, last = for_loop(0, n - 1, eliminate, rows, drop_leading(slice_in_dim(rows, -2, 0, 1)))
    u = update_slice_in_dim(u, -2, n - 1, last)

    def substitute(iteration: Tensor, x: Tensor, x1: Tensor, x2: Tensor) -> Any:
        """Solves for one row of `x`. `x1` and `x2` are the two rows after it."""
        equation = slice_in_dim(u, -2, n - 1 - iteration, 1)
        pivot, du1, du2 = (slice_in_dim(equation, -1, j, 1) for j in range(3))
        solved = divide(slice_in_dim(equation, -1, 3, nrhs) - du1 * x1 - du2 * x2, pivot)
        return update_slice_in_dim(x, -2, n - 1 - iteration, solved), solved, x1

    zeros = full([*b.shape[:-2], 1, nrhs], 0, b.dtype)
    x = for_loop(0, n, substitute, b, zeros, zeros)[0]
    pivots = index_in_dim(u, -1, 0)
    singular = (pivots == 0).where(i + 1, n + 1).min(-1)
    du2 = (i > 0).where(take(index_in_dim(u, -1, 2), i - 1, -1), dl)
    return du2, pivots, index_in_dim(u, -1, 1), x, (singular > n).where(0, singular)


class Trsm(BuiltIn):
    method, cost, accuracy = "Substitution", "n steps of mn", "As LAPACK's"
    target = lapack_targets("trsm")

    a = matrix_operand("T[*batch, k, k]")
    b = matrix_operand(MATRIX)
    alpha = Operand(type="T[]", optional=True)
    x = matrix_result(MATRIX, aliases="b")
    side, uplo, trans_x, diag = char_attr("L"), char_attr("L"), char_attr("N"), char_attr("N")
    _side, _uplo = one_of("side", "LR"), one_of("uplo", "LU")
    _trans_x, _diag = one_of("trans_x", "NTC"), one_of("diag", "NU")

    @constraint("C1", "a to be as large as b is on that side")
    def _fits(self) -> bool:
        return compatible([shape(self.a)[-1]], [shape(self.b)[-2 if self.side == ord("L") else -1]])

    def compute(self, a: Tensor, b: Tensor, alpha: Tensor | None) -> Any:
        side, uplo, trans_x, diag = map(chr, (self.side, self.uplo, self.trans_x, self.diag))
        flags = {"transpose": trans_x != "N", "conjugate": trans_x == "C", "unit": diag == "U"}
        b = b if alpha is None else alpha * b
        return [triangular_solve(a, b, left=side == "L", lower=uplo == "L", **flags)]


class _Gtsv(BuiltIn, abstract=True):
    method, cost, accuracy = "Elimination with partial pivoting", "2n steps of m", "As LAPACK's"

    dl, d, du = (Operand(type="T[*batch, n]") for _ in range(3))
    b = matrix_operand("T[*batch, n, m]")


class LapackGtsv(_Gtsv):
    target = lapack_targets("gtsv")

    second_upper, pivots, upper = (
        Result(type="T[*batch, n]", aliases=x) for x in ("dl", "d", "du")
    )
    x = matrix_result("T[*batch, n, m]", aliases="b")
    info = info_result()

    def compute(self, *operands: Tensor) -> Any:
        return tridiagonal_solve(*operands)


class GpuGtsv(_Gtsv):
    target = gpu_targets("sparse_gtsv2_ffi")

    x = matrix_result("T[*batch, n, m]", aliases="b")

    def compute(self, *operands: Tensor) -> Any:
        return [nan_if_failed(*tridiagonal_solve(*operands)[3:])]
