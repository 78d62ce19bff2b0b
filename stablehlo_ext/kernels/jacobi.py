"""Jacobi rotations of n/2 pairs of rows at once, which eigh and the SVD share."""

from __future__ import annotations

from typing import Any

import numpy as np

from stablehlo_ext.kernels.matrices import phase
from stablehlo_ext.ops.arrays import arange, take
from stablehlo_ext.ops.tensor import Tensor, as_tensor, elementwise

# Convergence is quadratic: a thousand rows take about fifteen.
MAX_SWEEPS = 60


def rounds(n: Any) -> Any:
    """How many rounds pair each of `n` rows with each other once: an odd number."""
    return n - 1 + n % 2


def partners(n: Any, turn: Tensor) -> Tensor:
    """Each row's partner in one round of a round robin. If `n` is odd, one row is its own."""
    i, count = arange(n), rounds(n)
    opposite = elementwise("remainder", 2 * turn + count - i, as_tensor(count, np.int32))
    return (i == count).where(turn, ((i == turn) & (count < n)).where(count, opposite))


class Rotation:
    """What diagonalizes `[[own, coupling], [coupling^H, other]]` for each row and its partner."""

    def __init__(self, partner: Tensor, own: Tensor, coupling: Tensor, threshold: Any) -> None:
        i = arange(partner.shape[0])
        # Both rows of a pair must use the very same numbers, or the rotation is not unitary.
        coupling = (i < partner).where(coupling, take(coupling, partner, -1).conj())
        size, gap = abs(coupling), take(own, partner, -1) - own
        self.is_needed = (size > threshold) & (i != partner)
        cotangent = abs(gap) / (2 * size)
        root = (cotangent > 1e9).where(cotangent, (1 + cotangent * cotangent).sqrt())
        is_up = (gap > 0) | ((gap == 0) & (i < partner))
        tangent = self.is_needed.where(
            is_up.where(1 / (cotangent + root), -1 / (cotangent + root)), 0
        )
        cosine = 1 / (1 + tangent * tangent).sqrt()
        sine = tangent * cosine
        self.partner, self.shift = partner, -tangent * size
        # As a correction to each row: a cosine that has been rounded to 1 would lengthen them.
        self._shrink = (sine * sine / (1 + cosine))[..., None]
        self._mix = self.is_needed.where(sine * phase(coupling), 0)[..., None]

    def __call__(self, a: Tensor) -> Tensor:
        return a - (self._shrink * a + self._mix * take(a, self.partner, -2))
