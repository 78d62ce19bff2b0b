"""Eigenvalues and eigenvectors of Hermitian matrices (`syevd`, `heevd`)."""

from __future__ import annotations

from typing import Any

import numpy as np

from stablehlo_ext.declarations.fields import Attr, Operand, Result, constraint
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
from stablehlo_ext.kernels.direct_eigh import direct_eigh, prefers_direct
from stablehlo_ext.kernels.jacobi import MAX_SWEEPS, Rotation, partners, rounds
from stablehlo_ext.kernels.matrices import (
    adjoint,
    diagonal,
    epsilon,
    eye,
    hermitian,
    index_grid,
    magnitude,
    nan_if_failed,
    scale_matrix,
    tiny,
    zero_info,
)
from stablehlo_ext.tensor.extents import same_size
from stablehlo_ext.tensor.indexing import argsort, for_loop, take, take_along, while_loop
from stablehlo_ext.tensor.promotion import real_dtype
from stablehlo_ext.tensor.tensor import Tensor, as_tensor, full


def eigh(a: Tensor, *, lower: bool) -> list[Tensor]:
    """Returns the eigenvectors, the eigenvalues in ascending order, and `info`.

    This is two-sided Jacobi, with the eigenvectors accumulated in the rows of `basis`. A large
    matrix starts from the result of `direct_eigh`, which usually needs no sweep. Only one triangle
    of `a` is read.
    """
    n, (i, j) = a.shape[-1], index_grid(a)
    if same_size(n, 0):
        return [a, full(a.shape[:-1], 0, real_dtype(a.dtype)), zero_info(a)]
    a, scale, is_finite = scale_matrix(hermitian(a, lower=lower))

    def threshold(a_pp: Tensor, a_qq: Tensor) -> Tensor:
        """Returns the size below which `a_pq` is negligible.

        It is relative to `a_pp` and `a_qq` and not to the norm, which keeps the small eigenvalues
        of a graded matrix accurate.
        """
        return (epsilon(a) / 8 * (abs(a_pp).sqrt() * abs(a_qq).sqrt())).maximum(tiny(a) ** 0.5)

    def rotate(round_index: Tensor, values: Tensor, off_diagonal: Tensor, basis: Tensor) -> Any:
        partner = partners(n, round_index)
        a_pq = take_along(off_diagonal, partner[:, None], -1).squeeze(-1)
        rotation = Rotation(partner, values, a_pq, threshold(values, take(values, partner, -1)))
        is_annihilated = (i == j) | (partner[:, None] == j)
        return (
            values + rotation.shift,
            is_annihilated.where(0, rotation(adjoint(rotation(off_diagonal)))),
            rotation(basis),
        )

    def needs_sweep(sweeps: Tensor, values: Tensor, off_diagonal: Tensor, _: Tensor) -> Tensor:
        is_large = magnitude(off_diagonal) > 2 * threshold(values[..., None], values[..., None, :])
        return (sweeps < MAX_SWEEPS) & is_large.any()

    if prefers_direct(a):
        values, off_diagonal, q = direct_eigh(a)
        basis = adjoint(q)
    else:
        values, off_diagonal, basis = diagonal(a).real, (i == j).where(0, a), eye(a.shape, a.dtype)
    _, values, off_diagonal, basis = while_loop(
        needs_sweep,
        lambda sweeps, *state: (sweeps + 1, *for_loop(0, rounds(n), rotate, *state)),
        as_tensor(0, np.int32),
        values,
        off_diagonal,
        basis,
    )
    has_failed = (
        magnitude(off_diagonal) > epsilon(a) * magnitude(values).max(-1, keepdims=True)[..., None]
    ).any((-2, -1))
    order, info = argsort(values), (has_failed | ~is_finite).astype(np.int32)
    return [
        adjoint(take_along(basis, order[..., None], -2)),
        take_along(values, order, -1) * scale,
        info,
    ]


class _Syevd(BuiltIn, abstract=True):
    method = "Parallel Jacobi; [from order 32](#eigh-and-svd), divide and conquer first"
    cost = "About 10n steps of n²; from order 32, usually n + 40 log n"
    accuracy = "A few eps times the norm"

    a = matrix_operand(SQUARE)
    vectors = matrix_result(SQUARE, aliases="a")
    values = Result(type="real(T)[*batch, n]")
    info = info_result()


class LapackSyevd(_Syevd):
    target = lapack_targets("syevd", "heevd")
    mode, uplo = char_attr("V"), char_attr("L")
    _mode, _uplo = one_of("mode", "VN"), one_of("uplo", "LU")

    def compute(self, a: Tensor) -> Any:
        return eigh(a, lower=self.uplo == ord("L"))


class GpuSyevd(_Syevd):
    target = gpu_targets("solver_syevd_ffi")
    lower, algorithm = Attr(bool, default=True), Attr(np.uint8, default=0)

    def compute(self, a: Tensor) -> Any:
        return eigh(a, lower=self.lower)


class TpuEigh(BuiltIn):
    method, cost, accuracy = _Syevd.method, _Syevd.cost, _Syevd.accuracy
    target = "Eigh"
    allowed_attributes = ("backend_config", "xla_shape")

    a = Operand(type=SQUARE)
    vectors = Result(type=SQUARE)
    values = Result(type="real(T)[*batch, n]")

    @constraint("C1", "a backend_config of the form lower,sort,iterations,tolerance")
    def _config(self) -> bool:
        config = self.backend_config
        return (
            isinstance(config, bytes) and config[:2] in (b"0,", b"1,") and config.count(b",") == 3
        )

    def compute(self, a: Tensor) -> Any:
        *results, info = eigh(a, lower=self.backend_config[:1] == b"1")  # type: ignore[index]
        return [nan_if_failed(x, info) for x in results]
