"""The singular value decomposition."""

from __future__ import annotations

from typing import Any

import numpy as np

from stablehlo_ext.kernels.base import (
    MATRIX,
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
    no_failure,
    norm,
    normalized,
    phase,
    squared,
    tiny,
)
from stablehlo_ext.kernels.qr import apply_q, pivoted_qr, qr
from stablehlo_ext.ops.arrays import (
    argsort,
    for_loop,
    gather,
    indices,
    take,
    take_along,
    while_loop,
    window,
)
from stablehlo_ext.ops.declarations import Attr, Result, constraint
from stablehlo_ext.ops.tensor import (
    Extent,
    Tensor,
    as_tensor,
    full,
    larger,
    real_dtype,
    same_size,
    smaller,
)
from stablehlo_ext.types.dims import compatible, shape


def svd(a: Tensor, *, vectors: bool, complete: bool) -> list[Any]:
    """The values in descending order, U, V^H and `info`. Without `vectors`, U and V^H are None."""
    *batch, m, n = a.shape
    k = smaller(m, n)
    if same_size(k, 0):
        sizes = (m, n) if complete else (k, k)
        u, vh = eye((*batch, m, sizes[0]), a.dtype), eye((*batch, sizes[1], n), a.dtype)
        return [full([*batch, 0], 0, real_dtype(a.dtype)), u, vh, no_failure(a)]
    is_tall = True if m is n else m >= n
    s, u, v, info = _tall_svd(_either(is_tall, a, adjoint(a), larger(m, n), k), vectors, complete)
    if not vectors:
        return [s, None, None, info]
    left, right = (
        _either(is_tall, u, v, m, m if complete else k),
        _either(is_tall, v, u, n, n if complete else k),
    )
    return [s, left, adjoint(right), info]


def _either(is_first: Any, first: Tensor, second: Tensor, rows: Extent, columns: Extent) -> Tensor:
    """One of two matrices of different shapes, when only the run may tell which."""
    if isinstance(is_first, bool):
        return first if is_first else second
    where = indices([*first.shape[:-2], rows, columns])
    return is_first.where(gather(first, where), gather(second, where))


def _tall_svd(a: Tensor, vectors: bool, complete: bool) -> list[Any]:
    """Drmač and Veselić's order: a pivoted QR first, after which few sweeps are needed."""
    *batch, m, n = a.shape
    a, scale, is_finite = normalized(a)
    packed, taus, order = pivoted_qr(a)
    i, j = indices([n, n])
    x, basis, is_left = _orthogonalize_rows((i <= j).where(window(packed, -2, 0, n), 0), vectors)
    lengths = norm(x).squeeze(-1)
    descending = argsort(-lengths)
    s, info = take_along(lengths, descending, -1) * scale, (is_left | ~is_finite).astype(np.int32)
    if not vectors:
        return [s, None, None, info]
    x, basis = (take_along(y, descending[..., None], -2) for y in (x, basis))
    # Dividing by the lengths would fail for rows that are 0. A QR completes the basis.
    directions, turns = qr(adjoint(x))
    v = apply_q(
        directions, turns, eye(x.shape, a.dtype) * phase(diagonal(directions))[..., None, :]
    )
    where = indices([*batch, m, m if complete else n])
    rows, columns = where[-2:]
    padded = ((rows < n) & (columns < n)).where(
        gather(adjoint(basis), where), (rows == columns).astype(a.dtype)
    )
    return [s, apply_q(packed, taus, padded), take_along(v, argsort(order)[..., None], -2), info]


def _orthogonalize_rows(x: Tensor, vectors: bool) -> list[Tensor]:
    """One-sided Jacobi: `G x` with orthogonal rows, G, and whether the sweeps ran out."""
    *batch, n, _ = x.shape
    tolerance = epsilon(x) * as_tensor(n, real_dtype(x.dtype)).sqrt().maximum(2)
    negligible = tiny(x) / epsilon(x) ** 2  # Below this, a square has lost digits.

    def rotate(turn: Tensor, x: Tensor, basis: Tensor, has_turned: Tensor) -> Any:
        partner, own = partners(n, turn), squared(x).sum(-1)
        other = take(own, partner, -1)
        coupling = (x * take(x, partner, -2).conj()).sum(-1)
        threshold = (own.minimum(other) > negligible).where(
            tolerance * (own.sqrt() * other.sqrt()), np.inf
        )
        rotation = Rotation(partner, own, coupling, threshold)
        turned = has_turned.maximum(rotation.is_needed.astype(np.int32).max(-1))
        return rotation(x), rotation(basis) if vectors else basis, turned

    _, x, basis, has_turned = while_loop(
        lambda sweeps, x, basis, has_turned: (sweeps < MAX_SWEEPS) & has_turned.any(),
        lambda sweeps, x, basis, _: (
            sweeps + 1,
            *for_loop(0, rounds(n), rotate, x, basis, no_failure(x)),
        ),
        as_tensor(0, np.int32),
        x,
        eye(x.shape, x.dtype),
        full(batch, 1, np.int32),
    )
    return [x, basis, has_turned != 0]


class _Svd(BuiltIn, abstract=True):
    method, cost = "A pivoted QR, and then one-sided Jacobi", "n steps of mn, and about 8n of n²"
    accuracy = "A few eps times the norm"

    a = matrix(MATRIX)
    scratch = matrix_result(MATRIX, aliases="a")
    s = Result(type="real(T)[*batch, min(m, n)]")
    u, v = matrix_result("T[*u_shape]"), matrix_result("T[*v_shape]")
    info = status()

    @property
    def _form(self) -> tuple[bool, bool]:
        """Whether there are vectors, and whether they are complete bases."""
        raise NotImplementedError

    def _arranged(self, u: Any, vh: Any, flip: Any) -> tuple[Any, Any]:
        """U and V^H, or their shapes, as the call returns them. `flip` takes the adjoint."""
        return u, vh

    @constraint("C1", "u and v to have the shapes that a and the options imply")
    def _vector_shapes(self) -> bool:
        (vectors, complete), (*batch, m, n) = self._form, shape(self.a)
        k = min(m, n) if isinstance(m, int) and isinstance(n, int) else None
        u, vh = (*batch, m, m if complete else k), (*batch, n if complete else k, n)
        wanted = self._arranged(u, vh, lambda dims: (*dims[:-2], dims[-1], dims[-2]))
        return not vectors or all(map(compatible, wanted, map(self._result_dims, (self.u, self.v))))

    def compute(self, a: Tensor) -> Any:
        vectors, complete = self._form
        s, u, vh, info = svd(a, vectors=vectors, complete=complete)
        return a, s, *(self._arranged(u, vh, adjoint) if vectors else (None, None)), info


class LapackGesdd(_Svd):
    target = {dtype: names + lapack("gesvd")[dtype] for dtype, names in lapack("gesdd").items()}  # noqa: RUF012
    mode = letter("A")
    _mode = one_of("mode", "ASN")

    @property
    def _form(self) -> tuple[bool, bool]:
        return self.mode != ord("N"), self.mode == ord("A")


class _GpuSvd(_Svd, abstract=True):
    compute_uv, full_matrices = Attr(bool, default=True), Attr(bool, default=True)

    @property
    def _form(self) -> tuple[bool, bool]:
        return self.compute_uv, self.full_matrices


class GpuGesvdj(_GpuSvd):
    """Gives V, where the others give its adjoint."""

    target = gpu("solver_gesvdj_ffi", "solver_gesvdp_ffi")

    def _arranged(self, u: Any, vh: Any, flip: Any) -> tuple[Any, Any]:
        return u, flip(vh)


class GpuGesvd(_GpuSvd):
    """With `transposed`, a wide matrix is passed row by row, and U and V^H change places."""

    target = gpu("solver_gesvd_ffi", "solver_gesdd_ffi")
    transposed = Attr(bool, default=False)

    @constraint("C2", "row-major operand_layouts, if transposed")
    def _rows_first(self) -> bool:
        orders = self.operand_layouts or []
        return not self.transposed or all(list(order) == sorted(order)[::-1] for order in orders)

    def _buffer_faults(self) -> list[Any]:
        return [] if vars(self).get("transposed") else super()._buffer_faults()

    def _arranged(self, u: Any, vh: Any, flip: Any) -> tuple[Any, Any]:
        return (vh, u) if self.transposed else (u, vh)
