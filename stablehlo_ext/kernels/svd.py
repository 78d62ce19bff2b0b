"""The singular value decomposition, by one-sided Jacobi after a pivoted QR factorization."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from stablehlo_ext.declarations.fields import Attr, Result, constraint
from stablehlo_ext.kernels.base import (
    MATRIX,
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
    abs_squared,
    adjoint,
    diagonal,
    epsilon,
    eye,
    index_grid,
    norm,
    phase,
    scale_matrix,
    tiny,
    zero_info,
)
from stablehlo_ext.kernels.qr import apply_q, pivoted_qr, qr
from stablehlo_ext.tensor.extents import Extent, larger, same_size, smaller
from stablehlo_ext.tensor.indexing import (
    argsort,
    for_loop,
    gather,
    indices,
    slice_in_dim,
    take,
    take_along,
    while_loop,
)
from stablehlo_ext.tensor.promotion import real_dtype
from stablehlo_ext.tensor.tensor import Tensor, as_tensor, full
from stablehlo_ext.types.dims import compatible, shape


def svd(a: Tensor, *, vectors: bool, full_matrices: bool) -> list[Any]:
    """Returns the singular values in descending order, U, V^H and `info`.

    Without `vectors`, U and V^H are None. With `full_matrices`, they are square.
    """
    *batch, m, n = a.shape
    k = smaller(m, n)
    if same_size(k, 0):
        sizes = (m, n) if full_matrices else (k, k)
        u, vh = eye((*batch, m, sizes[0]), a.dtype), eye((*batch, sizes[1], n), a.dtype)
        return [full([*batch, 0], 0, real_dtype(a.dtype)), u, vh, zero_info(a)]
    is_tall = True if m is n else m >= n
    s, u, v, info = _tall_svd(
        _select_matrix(is_tall, a, adjoint(a), larger(m, n), k), vectors, full_matrices
    )
    if not vectors:
        return [s, None, None, info]
    left, right = (
        _select_matrix(is_tall, u, v, m, m if full_matrices else k),
        _select_matrix(is_tall, v, u, n, n if full_matrices else k),
    )
    return [s, left, adjoint(right), info]


def _select_matrix(
    is_first: Any, first: Tensor, second: Tensor, rows: Extent, columns: Extent
) -> Tensor:
    """Selects one of two matrices of different shapes, on a condition that may be a Tensor.

    `rows` and `columns` are the shape of the one that is selected.
    """
    if isinstance(is_first, bool):
        return first if is_first else second
    where = indices([*first.shape[:-2], rows, columns])
    return is_first.where(gather(first, where), gather(second, where))


def _tall_svd(a: Tensor, vectors: bool, full_matrices: bool) -> list[Any]:
    """Returns the singular values, U, V and `info` of a matrix with m >= n.

    As Drmač and Veselić do, it first factors `a P = Q R`, because Jacobi's method needs fewer
    sweeps on R. Rotations give `G R = S V^H P`, and then U is `Q G^H`.
    """
    *batch, m, n = a.shape
    a, scale, is_finite = scale_matrix(a)
    packed, taus, order = pivoted_qr(a)
    i, j = indices([n, n])
    x, basis, is_unconverged = _orthogonalize_rows(
        (i <= j).where(slice_in_dim(packed, -2, 0, n), 0), vectors
    )
    norms = norm(x).squeeze(-1)
    descending = argsort(-norms)
    s, info = (
        take_along(norms, descending, -1) * scale,
        (is_unconverged | ~is_finite).astype(np.int32),
    )
    if not vectors:
        return [s, None, None, info]
    x, basis = (take_along(y, descending[..., None], -2) for y in (x, basis))
    # Normalizing would fail for rows that are zero, while a QR completes the orthonormal basis.
    v_packed, v_taus = qr(adjoint(x))
    v = apply_q(v_packed, v_taus, eye(x.shape, a.dtype) * phase(diagonal(v_packed))[..., None, :])
    where = indices([*batch, m, m if full_matrices else n])
    rows, columns = where[-2:]
    padded = ((rows < n) & (columns < n)).where(
        gather(adjoint(basis), where), (rows == columns).astype(a.dtype)
    )
    return [s, apply_q(packed, taus, padded), take_along(v, argsort(order)[..., None], -2), info]


def _orthogonalize_rows(x: Tensor, vectors: bool) -> list[Tensor]:
    """Returns `G x` with orthogonal rows, the unitary G, and whether the sweep limit was reached.

    This is one-sided Jacobi, which diagonalizes `x x^H` by rotating the rows of `x`. For a large
    matrix, G starts from the eigenvectors of `x x^H`, and few sweeps or none remain. G is valid
    only if `vectors` is true.
    """
    *batch, n, _ = x.shape
    is_large = prefers_direct(x)
    tolerance = epsilon(x) * as_tensor(n, real_dtype(x.dtype)).sqrt().maximum(2)
    negligible = tiny(x) / epsilon(x) ** 2  # Smaller squares are inaccurate from underflow.

    def threshold(a_pp: Tensor, a_qq: Tensor) -> Tensor:
        """Returns the largest inner product at which two rows count as orthogonal."""
        return (a_pp.minimum(a_qq) > negligible).where(
            tolerance * (a_pp.sqrt() * a_qq.sqrt()), np.inf
        )

    def rotate(round_index: Tensor, x: Tensor, basis: Tensor, has_rotated: Tensor) -> Any:
        partner, a_pp = partners(n, round_index), abs_squared(x).sum(-1)
        a_pq = (x * take(x, partner, -2).conj()).sum(-1)
        rotation = Rotation(partner, a_pp, a_pq, threshold(a_pp, take(a_pp, partner, -1)))
        rotated = has_rotated.maximum(rotation.is_needed.astype(np.int32).max(-1))
        return rotation(x), rotation(basis) if vectors else basis, rotated

    def find_unconverged(x: Tensor) -> Tensor:
        """Returns 1 for each matrix with rows that are not yet orthogonal, and 0 for the others."""
        (i, j), squares = index_grid(x), abs_squared(x).sum(-1)
        exceeds = abs(x @ adjoint(x)) > threshold(squares[..., None], squares[..., None, :])
        return (exceeds & (i != j)).any((-2, -1)).astype(np.int32)

    def sweep(sweeps: Tensor, x: Tensor, basis: Tensor, _: Tensor) -> Any:
        x, basis, has_rotated = for_loop(0, rounds(n), rotate, x, basis, zero_info(x))
        # For a large matrix, one product is much cheaper than a last sweep that rotates nothing.
        return sweeps + 1, x, basis, has_rotated & find_unconverged(x) if is_large else has_rotated

    if is_large:
        basis = adjoint(direct_eigh(scale_matrix(x @ adjoint(x))[0])[2])
        x = basis @ x
        needs_sweep = find_unconverged(x)
    else:
        basis, needs_sweep = eye(x.shape, x.dtype), full(batch, 1, np.int32)
    _, x, basis, needs_sweep = while_loop(
        lambda sweeps, x, basis, needs_sweep: (sweeps < MAX_SWEEPS) & needs_sweep.any(),
        sweep,
        as_tensor(0, np.int32),
        x,
        basis,
        needs_sweep,
    )
    return [x, basis, needs_sweep != 0]


class _Svd(BuiltIn, abstract=True):
    method = "A pivoted QR, and then one-sided Jacobi"
    cost = "n steps of mn, and about 8n of n²; from order 32, usually 3n"
    accuracy = "A few eps times the norm"

    a = matrix_operand(MATRIX)
    scratch = matrix_result(MATRIX, aliases="a")
    s = Result(type="real(T)[*batch, min(m, n)]")
    u, v = matrix_result("T[*u_shape]"), matrix_result("T[*v_shape]")
    info = info_result()

    @property
    def _job(self) -> tuple[bool, bool]:
        """Whether the call computes singular vectors, and whether U and V are square."""
        raise NotImplementedError

    def _to_results(self, u: Any, vh: Any, flip: Any) -> tuple[Any, Any]:
        """Converts U and V^H, or their shapes, to the call's results. `flip` takes an adjoint."""
        return u, vh

    @constraint("C1", "u and v to have the shapes that a and the options imply")
    def _vector_shapes(self) -> bool:
        (vectors, full_matrices), (*batch, m, n) = self._job, shape(self.a)
        k = min(m, n) if isinstance(m, int) and isinstance(n, int) else None
        u, vh = (*batch, m, m if full_matrices else k), (*batch, n if full_matrices else k, n)
        expected = self._to_results(u, vh, lambda dims: (*dims[:-2], dims[-1], dims[-2]))
        return not vectors or all(
            map(compatible, expected, map(self._result_dims, (self.u, self.v)))
        )

    def compute(self, a: Tensor) -> Any:
        vectors, full_matrices = self._job
        s, u, vh, info = svd(a, vectors=vectors, full_matrices=full_matrices)
        return a, s, *(self._to_results(u, vh, adjoint) if vectors else (None, None)), info


class LapackGesdd(_Svd):
    target: ClassVar[Any] = {
        dtype: names + lapack_targets("gesvd")[dtype]
        for dtype, names in lapack_targets("gesdd").items()
    }
    mode = char_attr("A")
    _mode = one_of("mode", "ASN")

    @property
    def _job(self) -> tuple[bool, bool]:
        return self.mode != ord("N"), self.mode == ord("A")


class _GpuSvd(_Svd, abstract=True):
    compute_uv, full_matrices = Attr(bool, default=True), Attr(bool, default=True)

    @property
    def _job(self) -> tuple[bool, bool]:
        return self.compute_uv, self.full_matrices


class GpuGesvdj(_GpuSvd):
    """The SVD kernels that return V. The others return V^H."""

    target = gpu_targets("solver_gesvdj_ffi", "solver_gesvdp_ffi")

    def _to_results(self, u: Any, vh: Any, flip: Any) -> tuple[Any, Any]:
        return u, flip(vh)


class GpuGesvd(_GpuSvd):
    """With `transposed`, a wide matrix is passed in row-major layout, and U and V^H are swapped."""

    target = gpu_targets("solver_gesvd_ffi", "solver_gesdd_ffi")
    transposed = Attr(bool, default=False)

    @constraint("C2", "row-major operand_layouts, if transposed")
    def _row_major(self) -> bool:
        orders = self.operand_layouts or []
        return not self.transposed or all(list(order) == sorted(order)[::-1] for order in orders)

    def _buffer_violations(self) -> list[Any]:
        is_transposed = self._is_valid_field("transposed") and self.transposed
        return [] if is_transposed else super()._buffer_violations()

    def _to_results(self, u: Any, vh: Any, flip: Any) -> tuple[Any, Any]:
        return (vh, u) if self.transposed else (u, vh)
