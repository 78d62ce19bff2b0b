"""Eigenvalues and eigenvectors of Hermitian matrices."""

from __future__ import annotations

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
from stablehlo_ext.kernels.jacobi import MAX_SWEEPS, Rotation, partners, rounds
from stablehlo_ext.kernels.matrices import (
    adjoint,
    diagonal,
    epsilon,
    eye,
    grid,
    hermitian,
    magnitude,
    no_failure,
    normalized,
    tiny,
    unless_failed,
)
from stablehlo_ext.ops.arrays import argsort, for_loop, take, take_along, while_loop
from stablehlo_ext.ops.declarations import Attr, Operand, Result, constraint
from stablehlo_ext.ops.tensor import Tensor, as_tensor, full, real_dtype, same_size


def eigh(a: Tensor, *, lower: bool) -> list[Tensor]:
    """The vectors, the values in ascending order, and `info`."""
    n, (i, j) = a.shape[-1], grid(a)
    if same_size(n, 0):
        return [a, full(a.shape[:-1], 0, real_dtype(a.dtype)), no_failure(a)]
    a, scale, is_finite = normalized(hermitian(a, lower=lower))

    def threshold(own: Tensor, other: Tensor) -> Tensor:
        """Small beside its own two rows, so that a large entry elsewhere hides nothing."""
        return (epsilon(a) / 8 * (abs(own).sqrt() * abs(other).sqrt())).maximum(tiny(a) ** 0.5)

    def rotate(turn: Tensor, values: Tensor, rest: Tensor, basis: Tensor) -> Any:
        partner = partners(n, turn)
        coupling = take_along(rest, partner[:, None], -1).squeeze(-1)
        rotation = Rotation(partner, values, coupling, threshold(values, take(values, partner, -1)))
        is_cleared = (i == j) | (partner[:, None] == j)
        return (
            values + rotation.shift,
            is_cleared.where(0, rotation(adjoint(rotation(rest)))),
            rotation(basis),
        )

    def go_on(sweeps: Tensor, values: Tensor, rest: Tensor, _: Tensor) -> Tensor:
        is_left = magnitude(rest) > 2 * threshold(values[..., None], values[..., None, :])
        return (sweeps < MAX_SWEEPS) & is_left.any()

    _, values, rest, basis = while_loop(
        go_on,
        lambda sweeps, *state: (sweeps + 1, *for_loop(0, rounds(n), rotate, *state)),
        as_tensor(0, np.int32),
        diagonal(a).real,
        (i == j).where(0, a),
        eye(a.shape, a.dtype),
    )
    has_failed = (
        magnitude(rest) > epsilon(a) * magnitude(values).max(-1, keepdims=True)[..., None]
    ).any((-2, -1))
    order, info = argsort(values), (has_failed | ~is_finite).astype(np.int32)
    return [
        adjoint(take_along(basis, order[..., None], -2)),
        take_along(values, order, -1) * scale,
        info,
    ]


class _Syevd(BuiltIn, abstract=True):
    method, cost = "Jacobi rotations, in a round robin", "About 10n steps of n²"
    accuracy = "A few eps times the norm"

    a = matrix(SQUARE)
    vectors = matrix_result(SQUARE, aliases="a")
    values = Result(type="real(T)[*batch, n]")
    info = status()


class LapackSyevd(_Syevd):
    target = lapack("syevd", "heevd")
    mode, uplo = letter("V"), letter("L")
    _mode, _uplo = one_of("mode", "VN"), one_of("uplo", "LU")

    def compute(self, a: Tensor) -> Any:
        return eigh(a, lower=self.uplo == ord("L"))


class GpuSyevd(_Syevd):
    target = gpu("solver_syevd_ffi")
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
        return [unless_failed(x, info) for x in results]
