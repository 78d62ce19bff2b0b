"""Householder reflections: QR, with or without pivoting, and products with its Q."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from stablehlo_ext.kernels.base import MATRIX, BuiltIn, gpu, lapack, matrix, matrix_result
from stablehlo_ext.kernels.matrices import (
    adjoint,
    divide,
    entry,
    eye,
    grid,
    largest,
    norm,
    outer,
    squared,
    times_vector,
    vector_times,
)
from stablehlo_ext.ops.arrays import arange, argmax, at, for_loop, take_along, window
from stablehlo_ext.ops.declarations import Attr, Operand, Result, constraint
from stablehlo_ext.ops.tensor import Extent, Tensor, as_tensor, assume, full, smaller
from stablehlo_ext.types.dims import at_most, compatible, shape


def reflector(x: Tensor, k: Extent) -> tuple[Tensor, Tensor, Tensor]:
    """LAPACK's `v`, `tau` and `beta`: `(I - tau v v^H)^H x[k:]` is `beta` and then zeros.

    `v` is as long as `x`, with zeros before its 1 at `k`. The other two have length 1.
    """
    i = arange(x.shape[-1])
    x = (i >= k).where(x, 0)
    scale = largest(x, -1)
    has_tail = ((i > k) & (x != 0)).any(-1, keepdims=True)
    x = divide(x, scale)
    alpha, length = entry(x, k), squared(x).sum(-1, keepdims=True).sqrt()
    is_needed = has_tail | (alpha.imag != 0) if x.kind == "c" else has_tail
    beta = is_needed.where((1 / alpha.real < 0).where(length, -length), alpha.real)
    tau = is_needed.where(divide(beta - alpha, beta), 0)
    v = ((i > k) & is_needed).where(divide(x, alpha - beta), (i == k).astype(x.dtype))
    return v, tau, beta * scale


def reflect_rows(v: Tensor, tau: Tensor, a: Tensor) -> Tensor:
    """`(I - tau v v^H) a`."""
    return a - outer(tau * v, vector_times(v.conj(), a))


def reflect_columns(a: Tensor, v: Tensor, tau: Tensor) -> Tensor:
    """`a (I - tau v v^H)`."""
    return a - outer(times_vector(a, v), tau * v.conj())


def packed_column(column: Tensor, k: Extent, v: Tensor, beta: Tensor) -> Tensor:
    """A column as LAPACK leaves it: `beta` at `k`, and `v` below."""
    i = arange(column.shape[-1])
    return (i > k).where(v, (i == k).where(beta, column))[..., None]


def _eliminate(k: Tensor, a: Tensor, taus: Tensor) -> tuple[Tensor, Tensor]:
    column, (i, j) = at(a, -1, k), grid(a)
    v, tau, beta = reflector(column, k)
    # Selected, not multiplied by 0, so that an infinity stays where it is.
    active = (i >= k) & (j > k)
    rest = active.where(reflect_rows(v, tau.conj(), active.where(a, 0)), a)
    a = (j == k).where(packed_column(column, k, v, beta), rest)
    return a, (arange(taus.shape[-1]) == k).where(tau, taus)


def _no_taus(a: Tensor) -> Tensor:
    return full([*a.shape[:-2], smaller(*a.shape[-2:])], 0, a.dtype)


def qr(a: Tensor) -> list[Tensor]:
    """R with the reflectors below it, and their `tau`s."""
    taus = _no_taus(a)
    return for_loop(0, taus.shape[-1], _eliminate, a, taus)


def pivoted_qr(a: Tensor, is_fixed: Tensor | None = None) -> list[Tensor]:
    """The same with fixed columns first and then the longest each time, and their order."""
    (i, _), taus, columns = grid(a), _no_taus(a), arange(a.shape[-1])
    order, fixed = columns.broadcast_to([*a.shape[:-2], a.shape[-1]]), as_tensor(0, np.int32)

    def swapped(k: Tensor, p: Tensor) -> Tensor:
        return (columns == k).where(p, (columns == p).where(k, columns))

    def move_up(k: Tensor, order: Tensor, count: Tensor) -> Any:
        moves = window(as_tensor(is_fixed), -1, k, 1) != 0
        return take_along(order, swapped(k, moves.where(count, k)), -1), count + moves

    if is_fixed is not None:
        order, fixed = for_loop(
            0, a.shape[-1], move_up, order, full([*a.shape[:-2], 1], 0, np.int32)
        )
        a = take_along(a, order[..., None, :], -1)

    def step(k: Tensor, a: Tensor, taus: Tensor, order: Tensor) -> Any:
        lengths = norm((i >= k).where(a, 0), -2).squeeze(-2)
        swap = swapped(
            k, (k < fixed).where(k, argmax((columns >= k).where(lengths, -1))[..., None])
        )
        return *_eliminate(k, take_along(a, swap[..., None, :], -1), taus), take_along(
            order, swap, -1
        )

    return for_loop(0, taus.shape[-1], step, a, taus, order)


def apply_q(
    packed: Tensor, taus: Tensor, c: Tensor, *, inverse: bool = False, offset: int = 0
) -> Tensor:
    """`Q c` or `Q^H c`. The reflector in column k starts in row `k + offset`."""
    count, i = taus.shape[-1], arange(packed.shape[-2])

    def step(turn: Tensor, c: Tensor) -> Any:
        k = turn if inverse else count - 1 - turn
        v = (i > k + offset).where(at(packed, -1, k), (i == k + offset).astype(c.dtype))
        return [reflect_rows(v, entry(taus.conj() if inverse else taus, k), c)]

    return for_loop(0, count, step, c)[0]


class Geqrf(BuiltIn):
    method, cost, accuracy = "Householder QR", "n steps of mn", "LAPACK's factors"
    target = lapack("geqrf", also=gpu("solver_geqrf_ffi"))

    a = matrix(MATRIX)
    packed = matrix_result(MATRIX, aliases="a")
    taus = Result(type="T[*batch, min(m, n)]")

    def compute(self, a: Tensor) -> Any:
        return qr(a)


class TpuQr(Geqrf):
    target: ClassVar[Any] = "Qr"
    a, packed = Operand(type=MATRIX), Result(type=MATRIX)


class Geqp3(BuiltIn):
    method, cost, accuracy = "Householder QR with column pivoting", Geqrf.cost, "Backward stable"
    target = lapack("geqp3", also=gpu("hybrid_geqp3"))
    allowed_attributes = ("magma",)

    a = matrix(MATRIX)
    is_fixed = Operand(type="s32[*batch, n]")
    packed = matrix_result(MATRIX, aliases="a")
    order = Result(type="s32[*batch, n]", aliases="is_fixed")
    taus = Result(type="T[*batch, min(m, n)]")

    def compute(self, a: Tensor, is_fixed: Tensor) -> Any:
        packed, taus, order = pivoted_qr(a, is_fixed)
        return packed, order + 1, taus


class Orgqr(BuiltIn):
    method, cost, accuracy = "The reflectors, in turn", "k steps of mn", "As LAPACK's"
    target = lapack("orgqr", "ungqr", also=gpu("solver_orgqr_ffi"))

    a = matrix(MATRIX)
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
    target = lapack("ormqr", "unmqr", also=gpu("solver_ormqr_ffi"))

    a = matrix("T[*batch, order, columns]")
    taus = Operand(type="T[*batch, k]")
    c = matrix(MATRIX)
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
            a, taus, assume(c, [*a.shape[:-1], None]), inverse=self.transpose == self.left
        )
        return [product if self.left else adjoint(product)]
