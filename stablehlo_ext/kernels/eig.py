"""Eigenvalues and eigenvectors of nonsymmetric matrices (`geev`), from the Schur form."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from stablehlo_ext.declarations.fields import Attr, Element, Result
from stablehlo_ext.kernels.base import (
    SQUARE,
    BuiltIn,
    char_attr,
    gpu_targets,
    info_result,
    lapack_targets,
    matrix_operand,
    matrix_result,
    one_of,
)
from stablehlo_ext.kernels.matrices import (
    abs_squared,
    adjoint,
    divide,
    epsilon,
    index_grid,
    magnitude,
    norm,
    phase,
    scale_matrix,
    tiny,
    vecmat,
    zero_info,
)
from stablehlo_ext.kernels.schur import DiagonalBlocks, quasi_triangular
from stablehlo_ext.tensor.extents import same_size
from stablehlo_ext.tensor.indexing import (
    arange,
    argmax,
    for_loop,
    index_in_dim,
    slice_in_dim,
    take_along,
    update_slice_in_dim,
    while_loop,
)
from stablehlo_ext.tensor.promotion import real_dtype
from stablehlo_ext.tensor.tensor import Tensor, as_tensor, full
from stablehlo_ext.types.kinds import COMPLEX, FLOAT

_MAX_BALANCING_STEPS = 40


def eig(a: Tensor, *, left: bool, right: bool) -> list[Any]:
    """Returns the eigenvalues, the left and right eigenvectors (None if not asked), and `info`.

    As in LAPACK, each eigenvalue of a real matrix is either exactly real or next to its exact
    conjugate.
    """
    if same_size(a.shape[-1], 0):
        return [None, None, None, zero_info(a)]
    _, largest, is_finite = scale_matrix(a)
    # A large matrix is scaled down only as far as balancing needs, lest small entries underflow.
    scale = (largest * (tiny(a) / epsilon(a))).maximum(1).minimum(largest)
    a, scaling = _balance(divide(is_finite[..., None, None].where(a, 0), scale[..., None]))
    a, rescale, _ = scale_matrix(a)
    h, z, is_unconverged = quasi_triangular(a)
    blocks, (i, j) = DiagonalBlocks(h), index_grid(a)
    t, z = blocks.rotate(h, z, *blocks.eigenvector())
    values = blocks.values(t)
    t = (i < j).where(t, 0)

    def normalize(vectors: Tensor) -> Tensor:
        """Makes the vectors of a real matrix real or conjugate, and scales them as LAPACK does."""
        if a.kind == "f":
            conjugates = take_along(vectors, blocks.partner[..., None, :], -1).conj()
            paired = blocks.is_second[..., None, :].where(conjugates, vectors)
            vectors = blocks.is_conjugate_pair[..., None, :].where(paired, vectors.real)
        # Each vector gets norm 1, and its largest element is made real.
        vectors = divide(vectors, norm(vectors, -2))
        largest_element = take_along(vectors, argmax(abs_squared(vectors).mT)[..., None, :], -2)
        return vectors * phase(largest_element).conj()

    lefts = rights = None
    if right:
        rights = normalize(z @ _triangular_eigenvectors(t, values) * scaling[..., None])
    if left:  # These are right eigenvectors of T^H, which reversing makes upper triangular.
        reversed_vectors = _triangular_eigenvectors(
            adjoint(t)[..., ::-1, ::-1], values.conj()[..., ::-1]
        )
        lefts = normalize(divide(z @ reversed_vectors[..., ::-1, ::-1], scaling[..., None]))
    return [values * rescale * scale, lefts, rights, (is_unconverged | ~is_finite).astype(np.int32)]


def _balance(a: Tensor) -> list[Tensor]:
    """Returns `D^-1 a D`, whose row and column norms are about equal, and the diagonal of D.

    This is the scaling phase of LAPACK's `gebal`.
    """

    def factors(a: Tensor) -> Tensor:
        rows, columns = norm(a, -1).squeeze(-1), norm(a, -2).squeeze(-2)
        # Take half the usual step, because all rows are scaled at once. Powers of 2 scale exactly.
        exponent = ((rows.log() - columns.log()) / (4 * math.log(2))).maximum(-8).minimum(8)
        truncated = ((rows > 0) & (columns > 0)).where(exponent, 0).astype(np.int32)
        power = (1 << abs(truncated)).astype(rows.dtype)
        return (truncated < 0).where(1 / power, power)

    def step(count: Tensor, a: Tensor, scaling: Tensor, factor: Tensor) -> Any:
        a = divide(a * factor[..., None, :], factor[..., None])
        return count + 1, a, scaling * factor, factors(a)

    ones = full(a.shape[:-1], 1, real_dtype(a.dtype))
    return while_loop(
        lambda count, a, scaling, factor: (count < _MAX_BALANCING_STEPS) & (factor != 1).any(),
        step,
        as_tensor(0, np.int32),
        a,
        ones,
        factors(a),
    )[1:3]


def _triangular_eigenvectors(strict_upper: Tensor, values: Tensor) -> Tensor:
    """Returns the right eigenvectors of `strict_upper + diag(values)`, as LAPACK's `trevc` does.

    One back substitution finds all of them. A column is scaled down whenever it grows past 1.
    """
    n, j = values.shape[-1], arange(values.shape[-1])
    # As in LAPACK, a difference of eigenvalues is raised to `smin` to avoid dividing by zero.
    smin = (epsilon(strict_upper) * magnitude(values)).maximum(
        tiny(strict_upper) / epsilon(strict_upper)
    )

    def step(iteration: Tensor, x: Tensor) -> Any:
        k = n - 1 - iteration
        gap = values - slice_in_dim(values, -1, k, 1)
        solved = divide(
            vecmat(index_in_dim(strict_upper, -2, k), x), (magnitude(gap) < smin).where(smin, gap)
        )
        solved = (j > k).where(solved, (j == k).astype(x.dtype))
        x = update_slice_in_dim(x, -2, k, solved[..., None, :])
        return [divide(x, magnitude(solved).maximum(1)[..., None, :])]

    return for_loop(0, n, step, full(strict_upper.shape, 0, strict_upper.dtype))[0]


class _Geev(BuiltIn, abstract=True):
    method = "Balancing, the Schur form, and back substitution"
    cost, accuracy = "About n² steps of n, and 3n of n²", "Backward stable, once balanced"

    a = matrix_operand(SQUARE)

    def _sides(self) -> dict[str, bool]:
        """Returns the `left` and `right` arguments of `eig`."""
        raise NotImplementedError


class _RealGeev(_Geev, abstract=True):
    T = Element(FLOAT)
    real, imag = Result(type="T[*batch, n]"), Result(type="T[*batch, n]")
    lefts, rights = (matrix_result("complex(T)[*batch, n, n]") for _ in range(2))
    info = info_result()

    def compute(self, a: Tensor) -> Any:
        values, *rest = eig(a, **self._sides())
        return *((None, None) if values is None else (values.real, values.imag)), *rest


class _ComplexGeev(_Geev, abstract=True):
    T = Element(COMPLEX)
    values = Result(type="T[*batch, n]")
    lefts, rights = matrix_result(SQUARE), matrix_result(SQUARE)
    info = info_result()

    def compute(self, a: Tensor) -> Any:
        return eig(a, **self._sides())


class _LapackOptions(_Geev, abstract=True):
    compute_left, compute_right = char_attr("N"), char_attr("V")
    _left, _right = one_of("compute_left", "VN"), one_of("compute_right", "VN")

    def _sides(self) -> dict[str, bool]:
        return {"left": self.compute_left == ord("V"), "right": self.compute_right == ord("V")}


class _GpuOptions(_Geev, abstract=True):
    allowed_attributes = ("magma",)
    left, right = Attr(bool, default=False), Attr(bool, default=True)

    def _sides(self) -> dict[str, bool]:
        return {"left": self.left, "right": self.right}


class LapackRealGeev(_LapackOptions, _RealGeev):
    target = lapack_targets("geev", None)


class LapackComplexGeev(_LapackOptions, _ComplexGeev):
    target = lapack_targets(None, "geev")


class GpuRealEig(_GpuOptions, _RealGeev):
    target = gpu_targets("hybrid_eig_real")


class GpuComplexEig(_GpuOptions, _ComplexGeev):
    target = gpu_targets("hybrid_eig_comp")


class GpuGeev(_GpuOptions):
    """cuSOLVER's `geev`, which returns real eigenvector matrices for a real matrix.

    The two columns of a conjugate pair hold the real and imaginary parts of its first eigenvector.
    """

    target = gpu_targets("solver_geev_ffi")

    scratch = matrix_result(SQUARE)
    values = Result(type="complex(T)[*batch, n]")
    lefts, rights = matrix_result(SQUARE), matrix_result(SQUARE)
    info = info_result()

    def compute(self, a: Tensor) -> Any:
        values, *vectors, info = eig(a, **self._sides())
        if a.kind == "f":
            vectors = [
                x if x is None else (values.imag < 0)[..., None, :].where(-x.imag, x.real)
                for x in vectors
            ]
        return a, values, *vectors, info
