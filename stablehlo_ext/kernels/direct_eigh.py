"""A direct method for the Hermitian eigenproblem, which saves large matrices the Jacobi sweeps.

A sweep passes over the matrix n times, and about ten are needed. LAPACK's method, which is
tridiagonalization followed by divide and conquer, is much cheaper. But its errors are relative to
the norm of the matrix, so it can lose small eigenvalues of a graded matrix that Jacobi's method
finds. Its result is therefore refined, and then tested for the accuracy that Jacobi's would have.
"""

from __future__ import annotations

import numpy as np

from stablehlo_ext.kernels.divide_and_conquer import tridiagonal_eigenvectors
from stablehlo_ext.kernels.hessenberg import tridiagonal
from stablehlo_ext.kernels.matrices import (
    abs_squared,
    adjoint,
    diagonal,
    divide,
    epsilon,
    eye,
    index_grid,
    magnitude,
    scale_factor,
    tiny,
)
from stablehlo_ext.kernels.qr import apply_q
from stablehlo_ext.tensor.extents import is_static
from stablehlo_ext.tensor.indexing import argsort, take_along
from stablehlo_ext.tensor.tensor import Tensor

# Below this order, Jacobi's method takes a millisecond or so, and it compiles much faster.
_MIN_ORDER = 32


def prefers_direct(a: Tensor) -> bool:
    """Returns whether to use `direct_eigh` on square matrices of the shape of `a`.

    It needs a static order. A dynamic batch works, but IREE compiles that several times slower.
    """
    return is_static(a.shape) and a.shape[-1] >= _MIN_ORDER


def direct_eigh(a: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Returns the diagonal of `Q^H a Q`, the rest of it, and Q, for Jacobi's method to start from.

    `a` is Hermitian, and its elements are finite and at most about 1. Each matrix has one of three
    outcomes. Usually Q holds the eigenvectors and the rest is 0. If Q is only close, the rest is
    small and a few sweeps remove it. If Q would lose small eigenvalues, the identity replaces it.
    """
    n, (i, j) = a.shape[-1], index_grid(a)
    q, is_unitary = _refine(a, _eigenvectors(a))
    values, off_diagonal = _project(a, q)
    error = _relative_error(a, q, off_diagonal)
    off_diagonal = (error <= 8 * epsilon(a))[..., None, None].where(0, off_diagonal)
    # Below 1 / n the scaled matrix is diagonally dominant, so it determines its eigenvalues well.
    is_usable = (is_unitary & (error < 1 / n))[..., None]
    return (
        is_usable.where(values, diagonal(a).real),
        is_usable[..., None].where(off_diagonal, (i == j).where(0, a)),
        is_usable[..., None].where(q, eye(a.shape, a.dtype)),
    )


def _eigenvectors(a: Tensor) -> Tensor:
    """Returns the eigenvectors of `a` as LAPACK's `syevd` computes them, in no particular order."""
    # The reduction is most accurate on a graded matrix if the large rows come first.
    order = argsort(-magnitude(a).max(-1))
    a = take_along(take_along(a, order[..., None], -2), order[..., None, :], -1)
    packed, d, e, taus = tridiagonal(a, lower=True)
    q = apply_q(packed, taus, tridiagonal_eigenvectors(d, e).astype(a.dtype), offset=1)
    return take_along(q, argsort(order)[..., None], -2)


def _project(a: Tensor, q: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the diagonal of `Q^H a Q` and the rest, where Q is `q` made exactly unitary.

    Projecting the residual cancels the first-order effect of `q`'s departure from orthogonality.
    """
    (i, j), aq = index_grid(a), a @ q
    values = (q.conj() * aq).real.sum(-2)
    residual = adjoint(q) @ (aq - q * values[..., None, :])
    return values + diagonal(residual).real, (i == j).where(0, (residual + adjoint(residual)) * 0.5)


def _refine(a: Tensor, q: Tensor) -> tuple[Tensor, Tensor]:
    """Returns better eigenvectors than `q`, and whether they are unitary to working precision.

    All Jacobi rotations by small angles are applied at once, to first order, as one product. That
    leaves a departure from orthogonality of about `n * max_angle^2` at most, and each of two
    Newton-Schulz steps squares it.
    """
    values, off_diagonal = _project(a, q)
    gaps = values[..., None, :] - values[..., None]
    max_angle = (epsilon(a) ** 0.25 / a.shape[-1]) ** 0.5
    is_small = magnitude(off_diagonal) < max_angle * abs(gaps)
    q = q + q @ is_small.where(divide(off_diagonal, gaps), 0)
    for _ in range(2):
        departure = _departure_from_unitary(q)
        q = q - q @ departure * 0.5
    return q, (abs_squared(departure).sum(-1) <= epsilon(a)).all(-1)


def _departure_from_unitary(q: Tensor) -> Tensor:
    """Returns `q^H q - I`, with a diagonal that is free of the rounding errors of a long sum."""
    (i, j), squares = index_grid(q), abs_squared(q)
    # Multiples of 2^-20 add up exactly, and the remainders are too small to add much error.
    leading = (squares * 2**20).astype(np.int32).astype(squares.dtype) * 2**-20
    excess = (leading.sum(-2) - 1) + (squares - leading).sum(-2)
    return (i == j).where(excess[..., None], adjoint(q) @ q)


def _relative_error(a: Tensor, q: Tensor, off_diagonal: Tensor) -> Tensor:
    """Returns the largest element of `off_diagonal`, relative to the scales of its two vectors.

    The scales come from the diagonal of `|q|^T |a| |q|`, so rounding alone gives a few eps. They
    are small for eigenvectors that lie in the small rows of a graded matrix.
    """
    (i, j), a_abs, q_abs = index_grid(a), magnitude(a), magnitude(q)
    # A zero on the diagonal does not make its row small, so use what elimination would put there.
    # That does not exceed the diagonal of a positive definite matrix.
    fill = (a_abs * (a_abs / scale_factor(a_abs, -2))).max(-1, keepdims=True)
    a_abs = (i == j).where(a_abs.maximum(fill), a_abs)
    scales = (q_abs * (a_abs @ q_abs)).sum(-2).sqrt()
    size = magnitude(off_diagonal)
    relative = size / (scales[..., None] * scales[..., None, :])
    return (size <= tiny(a) ** 0.5).where(0, relative).max((-2, -1))
