"""LU factorization with partial pivoting (`getrf`), and pivots as a permutation."""

from __future__ import annotations

from typing import Any

import numpy as np

from stablehlo_ext.declarations.fields import Operand, Result
from stablehlo_ext.kernels.base import (
    MATRIX,
    BuiltIn,
    gpu_targets,
    info_result,
    lapack_targets,
    matrix_operand,
    matrix_result,
)
from stablehlo_ext.kernels.matrices import (
    divide,
    element_at,
    index_grid,
    outer,
    record_failure,
    row_at,
    zero_info,
)
from stablehlo_ext.tensor.extents import Extent, smaller
from stablehlo_ext.tensor.indexing import arange, argmax, for_loop, index_in_dim, slice_in_dim
from stablehlo_ext.tensor.tensor import Tensor, full


def lu(a: Tensor) -> list[Tensor]:
    """Returns L and U packed in one matrix, the 0-based pivot rows, and `info`.

    This is outer-product Gaussian elimination. `info` is the 1-based index of the first pivot that
    is exactly zero, or 0.
    """
    *batch, m, n = a.shape
    count = smaller(m, n)
    (i, j), rows, steps = index_grid(a), arange(m), arange(count)

    def step(k: Tensor, a: Tensor, pivots: Tensor, info: Tensor) -> Any:
        column = index_in_dim(a, -1, k)
        # LAPACK compares complex pivots by |re| + |im|.
        cabs1 = abs(column.real) + abs(column.imag) if a.kind == "c" else abs(column)
        p = argmax((rows >= k).where(cabs1, -1))
        row_k, pivot_row = index_in_dim(a, -2, k), row_at(a, p)
        pivot = slice_in_dim(pivot_row, -1, k, 1)
        column = (rows == p[..., None]).where(slice_in_dim(row_k, -1, k, 1), column)
        multipliers = (pivot == 0).where(column, divide(column, pivot))
        a = (i == k).where(
            pivot_row[..., None, :], (i == p[..., None, None]).where(row_k[..., None, :], a)
        )
        eliminated = (j > k).where(
            a - outer(multipliers, pivot_row), (j == k).where(multipliers[..., None], a)
        )
        info = record_failure(info, pivot.squeeze(-1) == 0, k)
        return (i > k).where(eliminated, a), (steps == k).where(p[..., None], pivots), info

    return for_loop(0, count, step, a, full([*batch, count], 0, np.int32), zero_info(a))


def permutation(pivots: Tensor, size: Extent) -> Tensor:
    """Returns the original index of each row after swapping rows k and `pivots[k]` for each k.

    A pivot that is out of range is ignored.
    """
    i = arange(size)

    def step(k: Tensor, order: Tensor) -> Any:
        p = slice_in_dim(pivots, -1, k, 1)
        swapped = (i == k).where(element_at(order, p), (i == p).where(element_at(order, k), order))
        return [((p >= 0) & (p < size)).where(swapped, order)]

    count = smaller(pivots.shape[-1], size)
    return for_loop(0, count, step, i.broadcast_to([*pivots.shape[:-1], size]))[0]


class Getrf(BuiltIn):
    method, cost, accuracy = (
        "LU with partial pivoting",
        "n steps of n²",
        "LAPACK's factors and pivots",
    )
    target = lapack_targets("getrf", also=gpu_targets("solver_getrf_ffi"))

    a = matrix_operand(MATRIX)
    factors = matrix_result(MATRIX, aliases="a")
    pivots = Result(type="s32[*batch, min(m, n)]")
    info = info_result()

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
    target = gpu_targets("_lu_pivots_to_permutation")
    allowed_attributes = ("permutation_size",)

    pivots = Operand(type="s32[*batch, k]")
    order = Result(type="s32[*batch, m]")

    def compute(self, pivots: Tensor) -> Any:
        return [permutation(pivots, self._result_extents(0)[-1])]
