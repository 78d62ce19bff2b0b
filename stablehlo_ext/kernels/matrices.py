"""Building blocks for algorithms on batches of matrices, which are the last two dimensions."""

from __future__ import annotations

from typing import Any

import numpy as np

from stablehlo_ext.tensor.extents import Extent, Extents
from stablehlo_ext.tensor.indexing import arange, indices, take_along
from stablehlo_ext.tensor.promotion import real_dtype
from stablehlo_ext.tensor.tensor import Tensor, elementwise, full


def index_grid(a: Tensor) -> list[Tensor]:
    """Returns the row indices as an m x 1 tensor and the column indices as a 1 x n tensor."""
    return indices(a.shape[-2:])


def eye(shape: Extents, dtype: Any) -> Tensor:
    """Returns a batch of identity matrices, which need not be square."""
    i, j = indices(shape[-2:])
    return (i == j).astype(dtype).broadcast_to(shape)


def zero_info(a: Tensor) -> Tensor:
    """Returns an `info` of 0, meaning success, for each matrix of `a`."""
    return full(a.shape[:-2], 0, np.int32)


def adjoint(a: Tensor) -> Tensor:
    """Returns the conjugate transpose."""
    return a.mT.conj()


def diagonal(a: Tensor, below: int = 0) -> Tensor:
    """Returns `a[i, i - below]` for each row `i`, or 0 where that column does not exist."""
    i, j = index_grid(a)
    return (i - below == j).where(a, 0).sum(-1)


def hermitian(a: Tensor, *, lower: bool) -> Tensor:
    """Returns the Hermitian matrix that is stored in the lower or upper triangle of `a`."""
    i, j = index_grid(a)
    return (i == j).where(a.real, (i > j if lower else i < j).where(a, adjoint(a)))


def element_at(x: Tensor, position: Extent) -> Tensor:
    """Returns `x[position]` with a last dimension of size 1. Positions may vary over the batch."""
    return (arange(x.shape[-1]) == position).where(x, 0).sum(-1, keepdims=True)


def row_at(a: Tensor, position: Tensor) -> Tensor:
    """Returns one row of each matrix. `position` has the batch shape."""
    return take_along(a, position[..., None, None], -2).squeeze(-2)


def outer(x: Tensor, y: Tensor) -> Tensor:
    """Returns `x y^T`, without conjugation."""
    return x[..., :, None] * y[..., None, :]


def matvec(a: Tensor, x: Tensor) -> Tensor:
    """Returns `a x`. Compilers fuse a multiply and a reduce, while a dot is a call per matrix."""
    return (a * x[..., None, :]).sum(-1)


def vecmat(x: Tensor, a: Tensor) -> Tensor:
    """Returns `x^T a`, without conjugation."""
    return (x[..., :, None] * a).sum(-2)


def epsilon(x: Tensor) -> float:
    """Returns the machine epsilon of the dtype of `x`."""
    return float(np.finfo(real_dtype(x.dtype)).eps)


def tiny(x: Tensor) -> float:
    """Returns the smallest positive normal number of the dtype of `x`."""
    return float(np.finfo(real_dtype(x.dtype)).tiny)


def make_complex(real: Tensor, imag: Tensor) -> Tensor:
    """Returns `real + i imag`."""
    return elementwise("complex", real, imag, dtype=np.result_type(real.dtype, np.complex64))


def abs_squared(x: Tensor) -> Tensor:
    """Returns `|x|^2` for each element."""
    return x.real * x.real + x.imag * x.imag if x.kind == "c" else x * x


def magnitude(x: Tensor) -> Tensor:
    """Returns `max(|re x|, |im x|)`, within a factor of 1.5 of `|x|` and free of overflow."""
    return abs(x.real).maximum(abs(x.imag)) if x.kind == "c" else abs(x)


def scale_factor(x: Tensor, axis: Any) -> Tensor:
    """Returns the largest magnitude along `axis`, or 1 if that is 0. The dimension is kept.

    Dividing by it before squaring prevents overflow and underflow.
    """
    maximum = magnitude(x).max(axis, keepdims=True)
    return (maximum <= 0).where(1, maximum)


def divide(x: Tensor, y: Tensor) -> Tensor:
    """Returns `x / y`, scaling a complex `y` first because some compilers overflow on `|y|^2`."""
    if y.kind != "c":
        return make_complex(x.real / y, x.imag / y) if x.kind == "c" else x / y
    size = magnitude(y)
    unit = divide(y, size)
    return divide(divide(x * unit.conj(), abs_squared(unit)), size)


def norm(x: Tensor, axis: int = -1) -> Tensor:
    """Returns the 2-norm along `axis`, which is kept as a dimension of size 1."""
    scale = scale_factor(x, axis)
    return abs_squared(divide(x, scale)).sum(axis, keepdims=True).sqrt() * scale


def phase(x: Tensor) -> Tensor:
    """Returns `x / |x|`, or 1 where `x` is 0."""
    if x.kind != "c":
        return (x < 0).where(-1, full((), 1, x.dtype))
    unit = divide(x, magnitude(x))
    return (magnitude(x) == 0).where(1, divide(unit, abs_squared(unit).sqrt()))


def scale_matrix(a: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Returns each matrix scaled to magnitudes of at most 1, its scale, and whether it is finite.

    A matrix that is not finite is replaced by zeros, so that it does not keep an iteration over the
    whole batch from converging.
    """
    is_finite = (magnitude(a) < np.inf).all((-2, -1))
    a = is_finite[..., None, None].where(a, 0)
    scale = scale_factor(a, (-2, -1))
    return divide(a, scale), scale.squeeze(-1), is_finite


def nan_if_failed(x: Tensor, info: Tensor) -> Tensor:
    """Returns `x` with NaN wherever `info` is not 0, for calls that have no `info` result."""
    failed = (info != 0).broadcast_in_dim(x.shape, range(info.ndim))
    return failed.where(complex(np.nan, np.nan) if x.kind == "c" else np.nan, x)


def record_failure(info: Tensor, failed: Tensor, k: Extent) -> Tensor:
    """Returns `info` set to `k + 1` where step `k` is the first that has `failed`."""
    return ((info == 0) & failed).where(k + 1, info)
