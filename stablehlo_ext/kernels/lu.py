"""LU with partial pivoting, and its pivots as a permutation."""

from __future__ import annotations

from typing import Any

import numpy as np

from stablehlo_ext.kernels.base import MATRIX, BuiltIn, gpu, lapack, matrix, matrix_result, status
from stablehlo_ext.kernels.matrices import (
    divide,
    entry,
    first_failure,
    grid,
    no_failure,
    outer,
    row,
)
from stablehlo_ext.ops.arrays import arange, argmax, at, for_loop, window
from stablehlo_ext.ops.declarations import Operand, Result
from stablehlo_ext.ops.tensor import Extent, Tensor, full, smaller


def lu(a: Tensor) -> list[Tensor]:
    """The packed factors, the pivots counted from 0, and the first pivot that is 0, from 1."""
    *batch, m, n = a.shape
    count = smaller(m, n)
    (i, j), rows, steps = grid(a), arange(m), arange(count)

    def step(k: Tensor, a: Tensor, pivots: Tensor, info: Tensor) -> Any:
        column = at(a, -1, k)
        size = abs(column.real) + abs(column.imag) if a.kind == "c" else abs(column)
        p = argmax((rows >= k).where(size, -1))
        old, top = at(a, -2, k), row(a, p)
        pivot = window(top, -1, k, 1)
        column = (rows == p[..., None]).where(window(old, -1, k, 1), column)
        factors = (pivot == 0).where(column, divide(column, pivot))
        a = (i == k).where(top[..., None, :], (i == p[..., None, None]).where(old[..., None, :], a))
        below = (j > k).where(a - outer(factors, top), (j == k).where(factors[..., None], a))
        failed = first_failure(info, pivot.squeeze(-1) == 0, k)
        return (i > k).where(below, a), (steps == k).where(p[..., None], pivots), failed

    return for_loop(0, count, step, a, full([*batch, count], 0, np.int32), no_failure(a))


def permutation(pivots: Tensor, size: Extent) -> Tensor:
    """Where each row comes from, after row k has been swapped with row `pivots[k]` for each k."""
    i = arange(size)

    def step(k: Tensor, order: Tensor) -> Any:
        p = window(pivots, -1, k, 1)
        swapped = (i == k).where(entry(order, p), (i == p).where(entry(order, k), order))
        return [((p >= 0) & (p < size)).where(swapped, order)]

    count = smaller(pivots.shape[-1], size)
    return for_loop(0, count, step, i.broadcast_to([*pivots.shape[:-1], size]))[0]


class Getrf(BuiltIn):
    method, cost, accuracy = (
        "LU with partial pivoting",
        "n steps of n²",
        "LAPACK's factors and pivots",
    )
    target = lapack("getrf", also=gpu("solver_getrf_ffi"))

    a = matrix(MATRIX)
    factors = matrix_result(MATRIX, aliases="a")
    pivots = Result(type="s32[*batch, min(m, n)]")
    info = status()

    def compute(self, a: Tensor) -> Any:
        factors, pivots, info = lu(a)
        return factors, pivots + 1, info


class TpuLu(BuiltIn):
    method, cost, accuracy = Getrf.method, Getrf.cost, Getrf.accuracy
    target = "LuDecomposition"

    a = Operand(type=MATRIX)
    factors = Result(type=MATRIX)
    pivots = Result(type="s32[*batch, min(m, n)]")
    order = Result(type="s32[*batch, m]")

    def compute(self, a: Tensor) -> Any:
        factors, pivots, _ = lu(a)
        return factors, pivots, permutation(pivots, a.shape[-2])


class GpuPivotsToPermutation(BuiltIn):
    method, cost, accuracy = "Swaps", "n steps of n", "Exact"
    target = gpu("_lu_pivots_to_permutation")
    allowed_attributes = ("permutation_size",)

    pivots = Operand(type="s32[*batch, k]")
    order = Result(type="s32[*batch, m]")

    def compute(self, pivots: Tensor) -> Any:
        return [permutation(pivots, self._sizes(0)[-1])]
