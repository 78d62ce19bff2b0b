"""Jacobi rotations in the parallel ordering, for the Hermitian eigenproblem and the SVD.

A round rotates n / 2 disjoint pairs of rows at once. A sweep is a round-robin tournament in which
every pair meets once (Golub and Van Loan, section 8.5).
"""

from __future__ import annotations

from typing import Any

import numpy as np

from stablehlo_ext.kernels.matrices import phase
from stablehlo_ext.tensor.indexing import arange, take
from stablehlo_ext.tensor.tensor import Tensor, as_tensor, elementwise

# Convergence is quadratic, and a matrix of order 1000 takes about 15 sweeps.
MAX_SWEEPS = 60


def rounds(n: Any) -> Any:
    """Returns the number of rounds in a sweep over `n` rows, which is always odd."""
    return n - 1 + n % 2


def partners(n: Any, round_index: Tensor) -> Tensor:
    """Returns each row's partner in one round. If `n` is odd, one row is paired with itself."""
    i, count = arange(n), rounds(n)
    opposite = elementwise("remainder", 2 * round_index + count - i, as_tensor(count, np.int32))
    return (i == count).where(
        round_index, ((i == round_index) & (count < n)).where(count, opposite)
    )


class Rotation:
    """The rotations of one round. Calling it applies them to the rows of a matrix.

    For row p and its partner q, the rotation diagonalizes `[[a_pp, a_pq], [conj(a_pq), a_qq]]`. It
    is the identity unless `|a_pq|` exceeds `threshold`. `shift` is the resulting change in `a_pp`.
    """

    def __init__(self, partner: Tensor, a_pp: Tensor, a_pq: Tensor, threshold: Any) -> None:
        i = arange(partner.shape[0])
        # Both rows of a pair must use bitwise equal inputs, or the rotation is not unitary.
        a_pq = (i < partner).where(a_pq, take(a_pq, partner, -1).conj())
        modulus, gap = abs(a_pq), take(a_pp, partner, -1) - a_pp
        self.is_needed = (modulus > threshold) & (i != partner)
        # The tangent is the smaller root of t^2 + 2 t cot(2 theta) = 1.
        cotangent = abs(gap) / (2 * modulus)
        root = (cotangent > 1e9).where(cotangent, (1 + cotangent * cotangent).sqrt())
        is_positive = (gap > 0) | ((gap == 0) & (i < partner))
        tangent = self.is_needed.where(
            is_positive.where(1 / (cotangent + root), -1 / (cotangent + root)), 0
        )
        cosine = 1 / (1 + tangent * tangent).sqrt()
        sine = tangent * cosine
        self.partner, self.shift = partner, -tangent * modulus
        # Rutishauser's form, which adds a correction to each row. Multiplying by a cosine that has
        # rounded to 1 would make the rows grow.
        self._one_minus_cosine = (sine * sine / (1 + cosine))[..., None]
        self._sine = self.is_needed.where(sine * phase(a_pq), 0)[..., None]

    def __call__(self, a: Tensor) -> Tensor:
        return a - (self._one_minus_cosine * a + self._sine * take(a, self.partner, -2))
