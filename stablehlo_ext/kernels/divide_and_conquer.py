"""Eigenvectors of real symmetric tridiagonal matrices, by Cuppen's divide and conquer.

The method is that of Golub and Van Loan, section 8.4, and of LAPACK's `stedc`. The recursion runs
bottom up, and one loop iteration does all the merges of a level, with masks to keep them apart.
In the n x n tensors here, row i belongs to a pole of the secular equation and column j to a root.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from stablehlo_ext.kernels.matrices import epsilon, eye, norm, phase, scale_factor, tiny, vecmat
from stablehlo_ext.tensor.indexing import (
    arange,
    argsort,
    concatenate,
    for_loop,
    indices,
    take,
    take_along,
)
from stablehlo_ext.tensor.tensor import Tensor, full


def tridiagonal_eigenvectors(d: Tensor, e: Tensor) -> Tensor:
    """Returns the eigenvectors, as columns in no particular order.

    `d` is the diagonal and `e` the subdiagonal. The order of the matrix must be static.
    """
    *batch, n = d.shape
    i, zero = arange(n), full([*batch, 1], 0, d.dtype)
    scale = scale_factor(concatenate([d, e], -1), -1)
    # Element k of `above` couples row k to row k - 1, and that of `below` to row k + 1.
    above, below = concatenate([zero, e / scale], -1), concatenate([e / scale, zero], -1)

    def merge(level: Tensor, d: Tensor, q: Tensor) -> Any:
        """Joins pairs of diagonalized blocks of order 2^level by adding back their `v v^T`."""
        half = 1 << level
        offset = i & (2 * half - 1)
        v = (offset == half - 1).where(
            abs(below).sqrt(), (offset == half).where(phase(above) * abs(above).sqrt(), 0)
        )
        z = vecmat(v, q)
        # A group is the deflated part of a block, which has an odd number, or the rest of it.
        group = 2 * (i >> (level + 1)) + (abs(z) < epsilon(d) ** 1.5)
        order = argsort(d)
        order = take_along(order, argsort(take_along(group, order, -1)), -1)
        d, u = _rank_one_update(*(take_along(x, order, -1) for x in (d, z, group)))
        return d, take_along(q, order[..., None, :], -1) @ u

    # Subtracting one `v v^T` for each element of `e` leaves a diagonal matrix.
    torn = d / scale - abs(above) - abs(below)
    return for_loop(0, (n - 1).bit_length(), merge, torn, eye((*batch, n, n), d.dtype))[1]


def _rank_one_update(d: Tensor, z: Tensor, group: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the eigenvalues and eigenvectors of `diag(d) + z z^T` within each even group.

    `d` ascends within a group. Odd groups are deflated: they keep `d` and the unit vectors.
    """
    n = d.shape[-1]
    k, (i, j) = arange(n), indices([n, n])
    is_deflated = (group & 1) == 1
    is_coupled = (group[..., None] == group[..., None, :]) & ~is_deflated[..., None]
    weights = is_coupled.where((z * z)[..., None], 0)
    # LAPACK deflates equal poles by Givens rotations, one after another. Here pole i is taken to
    # be `d[i] + i * spacing`. That is far below the rounding of `d`, but differences can hold it.
    spacing = epsilon(d) ** 2

    def poles_from(origin: Tensor) -> Tensor:
        """Pole i minus pole `origin[j]`, or infinity where root j does not depend on pole i."""
        difference = d[..., None] - take_along(d, origin, -1)[..., None, :]
        steps = (i - origin[..., None, :]).astype(d.dtype)
        return is_coupled.where(difference + steps * spacing, np.inf)

    # Root j lies between poles j and j + 1. The last of a group is at most `z^T z` past its pole.
    # Measuring a root from the nearer pole makes its distance to every pole accurate.
    following, gaps = (k + 1).minimum(n - 1), poles_from(k)
    is_last = (k == n - 1) | (take(group, following, -1) != group)
    bound = is_last.where(weights.sum(-2), (take(d, following, -1) - d + spacing) / 2)
    is_left = is_last | is_deflated | (_secular(weights, gaps, bound) >= 0)
    origin = is_left.where(k, following)
    poles = poles_from(origin)
    roots = _secular_roots(weights, poles, is_left.where(bound, -bound))
    distances = poles - roots[..., None, :]

    # Gu and Eisenstat: the eigenvectors are orthogonal if they use the z for which the computed
    # roots are exact. Löwner's formula gives it.
    ratios = is_coupled.where(distances / (i == j).where(1, gaps), 1)
    exact_z = phase(z) * abs(ratios.prod(-1)).sqrt()
    u = is_coupled.where(exact_z[..., None] / distances, (i == j).astype(d.dtype))
    return is_deflated.where(d, take_along(d, origin, -1) + roots), u / norm(u, -2)


def _secular(weights: Tensor, poles: Tensor, x: Tensor) -> Tensor:
    """Evaluates each root's secular function at its element of `x`. It increases between poles."""
    return 1 + (weights / (poles - x[..., None, :])).sum(-2)


def _secular_roots(weights: Tensor, poles: Tensor, bound: Tensor) -> Tensor:
    """Finds each root between 0 and its `bound` by bisection, to full relative precision."""
    sign, bits = phase(bound), np.finfo(bound.dtype)

    def bisect(_: Tensor, low: Tensor, high: Tensor) -> Any:
        # Geometric means find the exponent, and then arithmetic means find the mantissa.
        middle = (high > 2 * low).where(low.sqrt() * high.sqrt(), (low + high) / 2)
        is_short = sign * _secular(weights, poles, sign * middle) < 0
        return is_short.where(middle, low), is_short.where(high, middle)

    low = full(bound.shape, tiny(bound), bound.dtype)
    return sign * for_loop(0, bits.nexp + bits.nmant, bisect, low, abs(bound))[1]
