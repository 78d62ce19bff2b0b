"""Triangular and tridiagonal systems."""

from __future__ import annotations

from typing import Any

from stablehlo_ext.kernels.base import (
    MATRIX,
    BuiltIn,
    gpu,
    lapack,
    letter,
    matrix,
    matrix_result,
    one_of,
    status,
)
from stablehlo_ext.kernels.matrices import divide, no_failure, unless_failed, vector_times
from stablehlo_ext.ops.arrays import arange, at, concatenate, for_loop, take, updated, window
from stablehlo_ext.ops.declarations import Operand, Result, constraint
from stablehlo_ext.ops.tensor import Tensor, assume, full, same_size
from stablehlo_ext.types.dims import compatible, shape


def triangular_solve(
    a: Tensor, b: Tensor, *, left: bool, lower: bool, transpose: bool, conjugate: bool, unit: bool
) -> Tensor:
    """The `x` in `op(a) x = b` or `x op(a) = b`, by substitution. It reads one triangle of `a`."""
    a, b = a.conj() if conjugate else a, b if left else b.mT
    if transpose == left:
        a, lower = a.mT, not lower
    n, b = a.shape[-1], assume(b, [*a.shape[:-1], None])
    j = arange(n)

    def step(turn: Tensor, x: Tensor) -> Any:
        k = turn if lower else n - 1 - turn
        coefficients = at(a, -2, k)
        rest = at(b, -2, k) - vector_times((j < k if lower else j > k).where(coefficients, 0), x)
        solved = rest if unit else divide(rest, window(coefficients, -1, k, 1))
        return [updated(x, -2, k, solved[..., None, :])]

    [x] = for_loop(0, n, step, full(b.shape, 0, b.dtype))
    return x if left else x.mT


def tridiagonal_solve(lower: Tensor, middle: Tensor, upper: Tensor, b: Tensor) -> Any:
    """Elimination with partial pivoting: the three diagonals of U, the solution, and `info`."""
    n, i = middle.shape[-1], arange(middle.shape[-1])
    if same_size(n, 0):
        return lower, middle, upper, b, no_failure(b)
    # A row is its three coefficients from the column in hand, and then its right-hand sides.
    bands = [band[..., None] for band in (lower, middle, (i < n - 1).where(upper, 0))]
    rows = concatenate([*bands, b], -1)
    width, zero = b.shape[-1], full([*b.shape[:-2], 1, 1], 0, b.dtype)

    def shifted(x: Tensor) -> Tensor:
        return assume(
            concatenate([window(x, -1, 1, 2), zero, window(x, -1, 3, width)], -1), x.shape
        )

    def eliminate(k: Tensor, u: Tensor, held: Tensor) -> Any:
        below = window(rows, -2, k + 1, 1)
        sizes = [window(abs(x.real) + abs(x.imag), -1, 0, 1) for x in (held, below)]
        top, other = (
            (sizes[0] < sizes[1]).where(below, held),
            (sizes[0] < sizes[1]).where(held, below),
        )
        pivot = window(top, -1, 0, 1)
        factor = (pivot == 0).where(0, divide(window(other, -1, 0, 1), pivot))
        return updated(u, -2, k, top), shifted(other - factor * top)

    u, last = for_loop(0, n - 1, eliminate, rows, shifted(window(rows, -2, 0, 1)))
    u = updated(u, -2, n - 1, last)

    def substitute(turn: Tensor, x: Tensor, next_: Tensor, after: Tensor) -> Any:
        equation = window(u, -2, n - 1 - turn, 1)
        pivot, first, second = (window(equation, -1, j, 1) for j in range(3))
        solved = divide(window(equation, -1, 3, width) - first * next_ - second * after, pivot)
        return updated(x, -2, n - 1 - turn, solved), solved, next_

    nothing = full([*b.shape[:-2], 1, width], 0, b.dtype)
    x = for_loop(0, n, substitute, b, nothing, nothing)[0]
    pivots = at(u, -1, 0)
    singular = (pivots == 0).where(i + 1, n + 1).min(-1)
    second = (i > 0).where(take(at(u, -1, 2), i - 1, -1), lower)
    return second, pivots, at(u, -1, 1), x, (singular > n).where(0, singular)


class Trsm(BuiltIn):
    method, cost, accuracy = "Substitution", "n steps of mn", "As LAPACK's"
    target = lapack("trsm")

    a = matrix("T[*batch, k, k]")
    b = matrix(MATRIX)
    alpha = Operand(type="T[]", optional=True)
    x = matrix_result(MATRIX, aliases="b")
    side, uplo, trans_x, diag = letter("L"), letter("L"), letter("N"), letter("N")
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
    b = matrix("T[*batch, n, m]")


class LapackGtsv(_Gtsv):
    target = lapack("gtsv")

    second_upper, pivots, upper = (
        Result(type="T[*batch, n]", aliases=x) for x in ("dl", "d", "du")
    )
    x = matrix_result("T[*batch, n, m]", aliases="b")
    info = status()

    def compute(self, *operands: Tensor) -> Any:
        return tridiagonal_solve(*operands)


class GpuGtsv(_Gtsv):
    target = gpu("sparse_gtsv2_ffi")

    x = matrix_result("T[*batch, n, m]", aliases="b")

    def compute(self, *operands: Tensor) -> Any:
        return [unless_failed(*tridiagonal_solve(*operands)[3:])]
