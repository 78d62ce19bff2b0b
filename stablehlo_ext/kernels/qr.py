"""Householder QR, with or without column pivoting, and multiplication by its Q."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from stablehlo_ext.declarations.fields import Attr, Operand, Result, constraint
from stablehlo_ext.kernels.base import (
    MATRIX,
    BuiltIn,
    gpu_targets,
    lapack_targets,
    matrix_operand,
    matrix_result,
)
from stablehlo_ext.kernels.matrices import (
    abs_squared,
    adjoint,
    divide,
    element_at,
    eye,
    index_grid,
    matvec,
    norm,
    outer,
    scale_factor,
    vecmat,
)
from stablehlo_ext.kernels.solve import triangular_solve
from stablehlo_ext.tensor.extents import Extent, is_static, smaller
from stablehlo_ext.tensor.indexing import (
    arange,
    argmax,
    argsort,
    for_loop,
    index_in_dim,
    indices,
    slice_in_dim,
    take_along,
)
from stablehlo_ext.tensor.tensor import Tensor, as_tensor, full, refine_shape
from stablehlo_ext.types.dims import at_most, compatible, shape

_BLOCK_SIZE = 32


def householder(x: Tensor, k: Extent) -> tuple[Tensor, Tensor, Tensor]:
    """Returns the Householder `v`, `tau` and `beta` that zero `x[k + 1:]`, as LAPACK's `larfg`.

    With `H = I - tau v v^H`, element k of `H^H x` is the real number `beta`. `v` is as long as `x`,
    with zeros before a 1 at index k. `tau` and `beta` have a last dimension of size 1.
    """
    i = arange(x.shape[-1])
    x = (i >= k).where(x, 0)
    scale = scale_factor(x, -1)
    has_tail = ((i > k) & (x != 0)).any(-1, keepdims=True)
    x = divide(x, scale)
    alpha, length = element_at(x, k), abs_squared(x).sum(-1, keepdims=True).sqrt()
    is_needed = has_tail | (alpha.imag != 0) if x.kind == "c" else has_tail
    # `beta` has the opposite sign to `alpha`, to avoid cancellation. 1 / alpha sees the sign of -0.
    beta = is_needed.where((1 / alpha.real < 0).where(length, -length), alpha.real)
    tau = is_needed.where(divide(beta - alpha, beta), 0)
    v = ((i > k) & is_needed).where(divide(x, alpha - beta), (i == k).astype(x.dtype))
    return v, tau, beta * scale


def reflect_rows(v: Tensor, tau: Tensor, a: Tensor) -> Tensor:
    """Returns `(I - tau v v^H) a`."""
    return a - outer(tau * v, vecmat(v.conj(), a))


def reflect_columns(a: Tensor, v: Tensor, tau: Tensor) -> Tensor:
    """Returns `a (I - tau v v^H)`."""
    return a - outer(matvec(a, v), tau * v.conj())


def packed_column(column: Tensor, k: Extent, v: Tensor, beta: Tensor) -> Tensor:
    """Returns `column` in LAPACK's factored form, with `beta` at index k and `v` below it."""
    i = arange(column.shape[-1])
    return (i > k).where(v, (i == k).where(beta, column))[..., None]


def _householder_step(
    k: Tensor, a: Tensor, taus: Tensor, column: Tensor, position: Tensor
) -> tuple[Tensor, Tensor]:
    """Zeros `column` below row k, stores its reflector, and updates the later columns.

    `position` gives the step at which each column of `a` is eliminated, which is k for `column`.
    """
    i = index_grid(a)[0]
    v, tau, beta = householder(column, k)
    # Mask with a select, because multiplying by 0 would spread an infinity as NaN.
    active = (i >= k) & (position > k)
    updated = active.where(reflect_rows(v, tau.conj(), active.where(a, 0)), a)
    a = (position == k).where(packed_column(column, k, v, beta), updated)
    return a, (arange(taus.shape[-1]) == k).where(tau, taus)


def _zero_taus(a: Tensor) -> Tensor:
    return full([*a.shape[:-2], smaller(*a.shape[-2:])], 0, a.dtype)


def qr(a: Tensor) -> list[Tensor]:
    """Returns R with the Householder vectors below its diagonal, and their `tau`s, as `geqrf`."""
    taus, j = _zero_taus(a), index_grid(a)[1]

    def step(k: Tensor, a: Tensor, taus: Tensor) -> Any:
        return _householder_step(k, a, taus, index_in_dim(a, -1, k), j)

    return for_loop(0, taus.shape[-1], step, a, taus)


def pivoted_qr(a: Tensor, is_fixed: Tensor | None = None) -> list[Tensor]:
    """Returns the results of `qr` with column pivoting, and the 0-based column order, as `geqp3`.

    Columns for which `is_fixed` is not 0 come first. After them, each step takes the column whose
    remaining part has the largest norm.
    """
    (i, _), taus, columns = index_grid(a), _zero_taus(a), arange(a.shape[-1])
    order, fixed_count = columns.broadcast_to([*a.shape[:-2], a.shape[-1]]), as_tensor(0, np.int32)

    def transposition(k: Tensor, p: Tensor) -> Tensor:
        return (columns == k).where(p, (columns == p).where(k, columns))

    def move_to_front(k: Tensor, order: Tensor, count: Tensor) -> Any:
        moves = slice_in_dim(as_tensor(is_fixed), -1, k, 1) != 0
        return take_along(order, transposition(k, moves.where(count, k)), -1), count + moves

    if is_fixed is not None:
        order, fixed_count = for_loop(
            0, a.shape[-1], move_to_front, order, full([*a.shape[:-2], 1], 0, np.int32)
        )

    def step(k: Tensor, a: Tensor, taus: Tensor, order: Tensor, position: Tensor) -> Any:
        norms = take_along(norm((i >= k).where(a, 0), -2).squeeze(-2), order, -1)
        p = (k < fixed_count).where(k, argmax((columns >= k).where(norms, -1))[..., None])
        column = take_along(a, element_at(order, p)[..., None], -1).squeeze(-1)
        swap = transposition(k, p)
        order, position = take_along(order, swap, -1), take_along(swap, position, -1)
        return *_householder_step(k, a, taus, column, position[..., None, :]), order, position

    # The columns are permuted once at the end, which is much faster than moving them in each step.
    a, taus, order, _ = for_loop(0, taus.shape[-1], step, a, taus, order, argsort(order))
    return [take_along(a, order[..., None, :], -1), taus, order]


def apply_q(
    packed: Tensor, taus: Tensor, c: Tensor, *, inverse: bool = False, offset: int = 0
) -> Tensor:
    """Returns `Q c`, or with `inverse` `Q^H c`, for the Q that `packed` and `taus` represent.

    The Householder vector in column k has its implicit 1 in row `k + offset`.
    """
    count, i = taus.shape[-1], arange(packed.shape[-2])
    if is_static((*packed.shape, *taus.shape, *c.shape)) and count >= 2 * _BLOCK_SIZE:
        return _apply_q_blocked(packed, taus, c, inverse, offset)

    def step(iteration: Tensor, c: Tensor) -> Any:
        k = iteration if inverse else count - 1 - iteration
        v = (i > k + offset).where(index_in_dim(packed, -1, k), (i == k + offset).astype(c.dtype))
        return [reflect_rows(v, element_at(taus.conj() if inverse else taus, k), c)]

    return for_loop(0, count, step, c)[0]


def _apply_q_blocked(packed: Tensor, taus: Tensor, c: Tensor, inverse: bool, offset: int) -> Tensor:
    """Computes `apply_q` with matrix products, one block of reflectors at a time, as `larfb` does.

    A block's product is `I - V T V^H`, the compact WY form. Multiplying by T is a triangular solve,
    because its inverse is `diag(1 / tau)` plus the strict upper triangle of `V^H V`.
    """
    count, (i, j) = taus.shape[-1], indices([packed.shape[-2], _BLOCK_SIZE])
    blocks = -(-count // _BLOCK_SIZE)

    def step(iteration: Tensor, c: Tensor) -> Any:
        first = (iteration if inverse else blocks - 1 - iteration) * _BLOCK_SIZE
        # The last block overlaps the one before it, and the repeated reflectors get a `tau` of 0.
        start = first.minimum(count - _BLOCK_SIZE)
        tau = (start + j >= first).where(
            slice_in_dim(taus, -1, start, _BLOCK_SIZE)[..., None, :], 0
        )
        tau = adjoint(tau) if inverse else tau.mT
        head = start + j + offset
        v = (i > head).where(
            slice_in_dim(packed, -1, start, _BLOCK_SIZE), (i == head).astype(c.dtype)
        )
        scaled = tau * adjoint(v)
        options = {"left": True, "transpose": False, "conjugate": False, "unit": True}
        return [c - v @ triangular_solve(scaled @ v, scaled @ c, lower=inverse, **options)]

    return for_loop(0, blocks, step, c)[0]


class Geqrf(BuiltIn):
    method, cost, accuracy = "Householder QR", "n steps of mn", "LAPACK's factors"
    target = lapack_targets("geqrf", also=gpu_targets("solver_geqrf_ffi"))

    a = matrix_operand(MATRIX)
    packed = matrix_result(MATRIX, aliases="a")
    taus = Result(type="T[*batch, min(m, n)]")

    def compute(self, a: Tensor) -> Any:
        return qr(a)


class TpuQr(Geqrf):
    target: ClassVar[Any] = "Qr"
    a, packed = Operand(type=MATRIX), Result(type=MATRIX)


class Geqp3(BuiltIn):
    method, cost, accuracy = "Householder QR with column pivoting", Geqrf.cost, "Backward stable"
    target = lapack_targets("geqp3", also=gpu_targets("hybrid_geqp3"))
    allowed_attributes = ("magma",)

    a = matrix_operand(MATRIX)
    is_fixed = Operand(type="s32[*batch, n]")
    packed = matrix_result(MATRIX, aliases="a")
    order = Result(type="s32[*batch, n]", aliases="is_fixed")
    taus = Result(type="T[*batch, min(m, n)]")

    def compute(self, a: Tensor, is_fixed: Tensor) -> Any:
        packed, taus, order = pivoted_qr(a, is_fixed)
        return packed, order + 1, taus


class Orgqr(BuiltIn):
    method, cost, accuracy = "The reflectors, singly or in blocks", "k steps of mn", "As LAPACK's"
    target = lapack_targets("orgqr", "ungqr", also=gpu_targets("solver_orgqr_ffi"))

    a = matrix_operand(MATRIX)
    taus = Operand(type="T[*batch, k]")
    q = matrix_result(MATRIX, aliases="a")

    @constraint("C1", "no more taus than a has columns, and no more columns than rows")
    def _fits(self) -> bool:
        *_, m, n = shape(self.a)
        return at_most(shape(self.taus)[-1], n) and at_most(n, m)

    def compute(self, a: Tensor, taus: Tensor) -> Any:
        return [apply_q(a, taus, eye(a.shape, a.dtype))]


class TpuHouseholderProduct(Orgqr):
    target: ClassVar[Any] = "ProductOfElementaryHouseholderReflectors"
    a, q = Operand(type=MATRIX), Result(type=MATRIX)


class Ormqr(BuiltIn):
    method, cost, accuracy = Orgqr.method, Orgqr.cost, Orgqr.accuracy
    target = lapack_targets("ormqr", "unmqr", also=gpu_targets("solver_ormqr_ffi"))

    a = matrix_operand("T[*batch, order, columns]")
    taus = Operand(type="T[*batch, k]")
    c = matrix_operand(MATRIX)
    product = matrix_result(MATRIX, aliases="c")
    left, transpose = Attr(bool, default=True), Attr(bool, default=False)

    @constraint(
        "C1",
        "a to have a column for each of taus, and the rows that c has on its left side or right",
    )
    def _fits(self) -> bool:
        *_, order, columns = shape(self.a)
        side = shape(self.c)[-2 if self.left else -1]
        return compatible([order], [side]) and at_most(shape(self.taus)[-1], columns)

    def compute(self, a: Tensor, taus: Tensor, c: Tensor) -> Any:
        c = c if self.left else adjoint(c)
        product = apply_q(
            a, taus, refine_shape(c, [*a.shape[:-1], None]), inverse=self.transpose == self.left
        )
        return [product if self.left else adjoint(product)]
