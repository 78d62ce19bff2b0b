"""Eigenvalues and eigenvectors of general matrices."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from stablehlo_ext.kernels.base import (
    SQUARE,
    BuiltIn,
    gpu,
    lapack,
    letter,
    matrix,
    matrix_result,
    one_of,
    status,
)
from stablehlo_ext.kernels.matrices import (
    adjoint,
    divide,
    epsilon,
    grid,
    magnitude,
    no_failure,
    norm,
    normalized,
    phase,
    squared,
    tiny,
    vector_times,
)
from stablehlo_ext.kernels.schur import Blocks, quasi_triangular
from stablehlo_ext.ops.arrays import (
    arange,
    argmax,
    at,
    for_loop,
    take_along,
    updated,
    while_loop,
    window,
)
from stablehlo_ext.ops.declarations import Attr, Element, Result
from stablehlo_ext.ops.kinds import COMPLEX, FLOAT
from stablehlo_ext.ops.tensor import Tensor, as_tensor, full, real_dtype, same_size

_MAX_BALANCINGS = 40


def eig(a: Tensor, *, left: bool, right: bool) -> list[Any]:
    """The values, the left and the right vectors (or None), and `info`.

    As from LAPACK, a real matrix has exactly real values, and exactly conjugate pairs side by side.
    """
    if same_size(a.shape[-1], 0):
        return [None, None, None, no_failure(a)]
    a, scale, is_finite = normalized(a)
    a, weights = _balanced(a)
    a, rescale, _ = normalized(a)
    h, z, is_left = quasi_triangular(a)
    blocks, (i, j) = Blocks(h), grid(a)
    t, z = blocks.turned(h, z, *blocks.eigenvector())
    values = blocks.values(t)
    t = (i < j).where(t, 0)

    def finished(vectors: Tensor) -> Tensor:
        if a.kind == "f":
            mirrored = take_along(vectors, blocks.partner[..., None, :], -1).conj()
            paired = blocks.is_second[..., None, :].where(mirrored, vectors)
            vectors = blocks.is_pair[..., None, :].where(paired, vectors.real)
        # LAPACK's: of length 1, with the largest entry real.
        vectors = divide(vectors, norm(vectors, -2))
        top = take_along(vectors, argmax(squared(vectors).mT)[..., None, :], -2)
        return vectors * phase(top).conj()

    lefts = rights = None
    if right:
        rights = finished(z @ _triangular_vectors(t, values) * weights[..., None])
    if left:  # Those of the adjoint, which is upper triangular when it is read backwards.
        backwards = _triangular_vectors(adjoint(t)[..., ::-1, ::-1], values.conj()[..., ::-1])
        lefts = finished(divide(z @ backwards[..., ::-1, ::-1], weights[..., None]))
    return [values * rescale * scale, lefts, rights, (is_left | ~is_finite).astype(np.int32)]


def _balanced(a: Tensor) -> list[Tensor]:
    """`D^-1 a D` with each row about as long as its column, and the diagonal of D."""

    def factors(a: Tensor) -> Tensor:
        rows, columns = norm(a, -1).squeeze(-1), norm(a, -2).squeeze(-2)
        # Half of the full step, because all rows move at once. Powers of 2 lose no digits.
        exponent = ((rows.log() - columns.log()) / (4 * math.log(2))).maximum(-8).minimum(8)
        whole = ((rows > 0) & (columns > 0)).where(exponent, 0).astype(np.int32)
        power = (1 << abs(whole)).astype(rows.dtype)
        return (whole < 0).where(1 / power, power)

    def step(count: Tensor, a: Tensor, weights: Tensor, by: Tensor) -> Any:
        a = divide(a * by[..., None, :], by[..., None])
        return count + 1, a, weights * by, factors(a)

    ones = full(a.shape[:-1], 1, real_dtype(a.dtype))
    return while_loop(
        lambda count, a, weights, by: (count < _MAX_BALANCINGS) & (by != 1).any(),
        step,
        as_tensor(0, np.int32),
        a,
        ones,
        factors(a),
    )[1:3]


def _triangular_vectors(above: Tensor, values: Tensor) -> Tensor:
    """The right eigenvectors of `above + diag(values)`, all at once by back substitution."""
    n, j = values.shape[-1], arange(values.shape[-1])
    # Equal values are pulled apart, as in LAPACK.
    least = (epsilon(above) * magnitude(values)).maximum(tiny(above) / epsilon(above))

    def step(turn: Tensor, x: Tensor) -> Any:
        k = n - 1 - turn
        gap = values - window(values, -1, k, 1)
        solved = divide(
            vector_times(at(above, -2, k), x), (magnitude(gap) < least).where(least, gap)
        )
        solved = (j > k).where(solved, (j == k).astype(x.dtype))
        x = updated(x, -2, k, solved[..., None, :])
        return [divide(x, magnitude(solved).maximum(1)[..., None, :])]

    return for_loop(0, n, step, full(above.shape, 0, above.dtype))[0]


class _Geev(BuiltIn, abstract=True):
    method = "Balancing, the Schur form, and back substitution"
    cost, accuracy = "About n² steps of n, and 3n of n²", "Backward stable, once balanced"

    a = matrix(SQUARE)

    def _wanted(self) -> dict[str, bool]:
        raise NotImplementedError


class _RealGeev(_Geev, abstract=True):
    T = Element(FLOAT)
    real, imag = Result(type="T[*batch, n]"), Result(type="T[*batch, n]")
    lefts, rights = (matrix_result("complex(T)[*batch, n, n]") for _ in range(2))
    info = status()

    def compute(self, a: Tensor) -> Any:
        values, *rest = eig(a, **self._wanted())
        return *((None, None) if values is None else (values.real, values.imag)), *rest


class _ComplexGeev(_Geev, abstract=True):
    T = Element(COMPLEX)
    values = Result(type="T[*batch, n]")
    lefts, rights = matrix_result(SQUARE), matrix_result(SQUARE)
    info = status()

    def compute(self, a: Tensor) -> Any:
        return eig(a, **self._wanted())


class _LapackOptions(_Geev, abstract=True):
    compute_left, compute_right = letter("N"), letter("V")
    _left, _right = one_of("compute_left", "VN"), one_of("compute_right", "VN")

    def _wanted(self) -> dict[str, bool]:
        return {"left": self.compute_left == ord("V"), "right": self.compute_right == ord("V")}


class _GpuOptions(_Geev, abstract=True):
    allowed_attributes = ("magma",)
    left, right = Attr(bool, default=False), Attr(bool, default=True)

    def _wanted(self) -> dict[str, bool]:
        return {"left": self.left, "right": self.right}


class LapackRealGeev(_LapackOptions, _RealGeev):
    target = lapack("geev", None)


class LapackComplexGeev(_LapackOptions, _ComplexGeev):
    target = lapack(None, "geev")


class GpuRealEig(_GpuOptions, _RealGeev):
    target = gpu("hybrid_eig_real")


class GpuComplexEig(_GpuOptions, _ComplexGeev):
    target = gpu("hybrid_eig_comp")


class GpuGeev(_GpuOptions):
    """For a real matrix, a pair's two columns hold the real and the imaginary part of its first."""

    target = gpu("solver_geev_ffi")

    scratch = matrix_result(SQUARE)
    values = Result(type="complex(T)[*batch, n]")
    lefts, rights = matrix_result(SQUARE), matrix_result(SQUARE)
    info = status()

    def compute(self, a: Tensor) -> Any:
        values, *vectors, info = eig(a, **self._wanted())
        if a.kind == "f":
            vectors = [
                x if x is None else (values.imag < 0)[..., None, :].where(-x.imag, x.real)
                for x in vectors
            ]
        return a, values, *vectors, info
