"""What the algorithms on batches of matrices share."""

from __future__ import annotations

from typing import Any

import numpy as np

from stablehlo_ext.ops.arrays import arange, indices, take_along
from stablehlo_ext.ops.tensor import Extent, Shape, Tensor, elementwise, full, real_dtype


def grid(a: Tensor) -> list[Tensor]:
    """The row and the column of each entry of a matrix."""
    return indices(a.shape[-2:])


def eye(shape: Shape, dtype: Any) -> Tensor:
    i, j = indices(shape[-2:])
    return (i == j).astype(dtype).broadcast_to(shape)


def no_failure(a: Tensor) -> Tensor:
    """An `info` of 0 for each matrix."""
    return full(a.shape[:-2], 0, np.int32)


def adjoint(a: Tensor) -> Tensor:
    return a.mT.conj()


def diagonal(a: Tensor, below: int = 0) -> Tensor:
    """`a[i, i - below]` for each row `i`, or 0 where there is no such entry."""
    i, j = grid(a)
    return (i - below == j).where(a, 0).sum(-1)


def hermitian(a: Tensor, *, lower: bool) -> Tensor:
    """The whole matrix that one triangle of `a` stands for."""
    i, j = grid(a)
    return (i == j).where(a.real, (i > j if lower else i < j).where(a, adjoint(a)))


def entry(x: Tensor, position: Extent) -> Tensor:
    """Of each vector in `x`, the entry at its own position, as a vector of length 1."""
    return (arange(x.shape[-1]) == position).where(x, 0).sum(-1, keepdims=True)


def row(a: Tensor, position: Tensor) -> Tensor:
    """Of each matrix, the row at its own position."""
    return take_along(a, position[..., None, None], -2).squeeze(-2)


def outer(x: Tensor, y: Tensor) -> Tensor:
    return x[..., :, None] * y[..., None, :]


def times_vector(a: Tensor, x: Tensor) -> Tensor:
    """A product and a sum, which compilers fuse, where `@` would call a kernel for each matrix."""
    return (a * x[..., None, :]).sum(-1)


def vector_times(x: Tensor, a: Tensor) -> Tensor:
    return (x[..., :, None] * a).sum(-2)


def epsilon(x: Tensor) -> float:
    return float(np.finfo(real_dtype(x.dtype)).eps)


def tiny(x: Tensor) -> float:
    return float(np.finfo(real_dtype(x.dtype)).tiny)


def from_parts(real: Tensor, imag: Tensor) -> Tensor:
    return elementwise("complex", real, imag, dtype=np.result_type(real.dtype, np.complex64))


def squared(x: Tensor) -> Tensor:
    """The square of each entry's modulus."""
    return x.real * x.real + x.imag * x.imag if x.kind == "c" else x * x


def magnitude(x: Tensor) -> Tensor:
    """Within a factor of 1.5 of each entry's modulus, and safe from overflow."""
    return abs(x.real).maximum(abs(x.imag)) if x.kind == "c" else abs(x)


def largest(x: Tensor, axis: Any) -> Tensor:
    """What to divide by before squaring: the largest magnitude along `axis`, or 1 if that is 0."""
    top = magnitude(x).max(axis, keepdims=True)
    return (top <= 0).where(1, top)


def divide(x: Tensor, y: Tensor) -> Tensor:
    """`x / y`. Some compilers square a complex divisor, which overflows."""
    if y.kind != "c":
        return from_parts(x.real / y, x.imag / y) if x.kind == "c" else x / y
    size = magnitude(y)
    unit = divide(y, size)
    return divide(divide(x * unit.conj(), squared(unit)), size)


def norm(x: Tensor, axis: int = -1) -> Tensor:
    """The Euclidean norm along `axis`, which stays as a dimension of size 1."""
    scale = largest(x, axis)
    return squared(divide(x, scale)).sum(axis, keepdims=True).sqrt() * scale


def phase(x: Tensor) -> Tensor:
    """`x / abs(x)`, or 1 for 0."""
    if x.kind != "c":
        return (x < 0).where(-1, full((), 1, x.dtype))
    unit = divide(x, magnitude(x))
    return (magnitude(x) == 0).where(1, divide(unit, squared(unit).sqrt()))


def normalized(a: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each matrix with entries of at most 1, its scale, and whether it is finite.

    One that is not becomes 0, so that it holds up no iteration.
    """
    is_finite = (magnitude(a) < np.inf).all((-2, -1))
    a = is_finite[..., None, None].where(a, 0)
    scale = largest(a, (-2, -1))
    return divide(a, scale), scale.squeeze(-1), is_finite


def unless_failed(x: Tensor, info: Tensor) -> Tensor:
    """NaN for each matrix that has failed, where a call has no `info` to say so."""
    failed = (info != 0).broadcast_in_dim(x.shape, range(info.ndim))
    return failed.where(complex(np.nan, np.nan) if x.kind == "c" else np.nan, x)


def first_failure(info: Tensor, failed: Tensor, k: Extent) -> Tensor:
    return ((info == 0) & failed).where(k + 1, info)
