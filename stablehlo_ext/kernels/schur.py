"""The Schur decomposition (`gees`), by the Francis double-shift QR algorithm.

A real matrix is reduced in real arithmetic (Golub and Van Loan, section 7.5). Complex matrices use
the same double shift. Each matrix of a batch has its own active block, rows `first` to `last`.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from stablehlo_ext.declarations.fields import Result
from stablehlo_ext.kernels.base import (
    SQUARE,
    BuiltIn,
    char_attr,
    info_result,
    lapack_targets,
    matrix_operand,
    matrix_result,
    one_of,
)
from stablehlo_ext.kernels.hessenberg import hessenberg
from stablehlo_ext.kernels.matrices import (
    adjoint,
    diagonal,
    divide,
    element_at,
    epsilon,
    eye,
    index_grid,
    magnitude,
    make_complex,
    norm,
    phase,
    scale_factor,
    scale_matrix,
    tiny,
    zero_info,
)
from stablehlo_ext.kernels.qr import apply_q, householder, reflect_columns, reflect_rows
from stablehlo_ext.tensor.extents import larger, same_size
from stablehlo_ext.tensor.indexing import (
    arange,
    argsort,
    concatenate,
    for_loop,
    index_in_dim,
    slice_in_dim,
    take,
    take_along,
    update_slice_in_dim,
    while_loop,
)
from stablehlo_ext.tensor.promotion import complex_dtype
from stablehlo_ext.tensor.tensor import Tensor, as_tensor, full

# An exceptional shift is used each time this many QR steps have passed without a deflation.
_EXCEPTIONAL_SHIFT_PERIOD = 10


def quasi_triangular(a: Tensor) -> list[Tensor]:
    """Returns the quasi-triangular `Z^H a Z`, the unitary Z, and whether the step limit was hit.

    The diagonal blocks have order 1 or 2, also for a complex matrix. The elements of `a` must be
    finite and at most about 1.
    """
    *batch, n, _ = a.shape
    order, (i, j), rows = _block_triangular_order(a), index_grid(a), arange(n)
    packed, taus = hessenberg(
        take_along(take_along(a, order[..., None], -2), order[..., None, :], -1)
    )
    z = apply_q(packed, taus, eye(a.shape, a.dtype), offset=1)
    z = take_along(z, argsort(order)[..., None], -2)
    zeros = full([*batch, 1], 0, np.int32)

    def deflate(h: Tensor, stalled_steps: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Zeros negligible subdiagonal elements, and returns `h`, `first` and `last`.

        The active block is the lowest unreduced block of order 3 or more. `last` is 0 if there is
        none.
        """
        diag, subdiag = magnitude(diagonal(h)), magnitude(diagonal(h, 1))
        # A subdiagonal element is compared with its two diagonal neighbours. If the iteration has
        # stalled for long, it is compared with the whole matrix.
        floor = (stalled_steps > 3 * _EXCEPTIONAL_SHIFT_PERIOD).where(
            1, full((), epsilon(a), diag.dtype)
        )
        is_unreduced = subdiag > epsilon(a) * (diag + take(diag, rows - 1, -1)).maximum(floor)
        unreduced = is_unreduced.astype(np.int32)
        last = (unreduced * take(unreduced, rows - 1, -1) * rows).max(-1, keepdims=True)
        first = (~is_unreduced & (rows <= last)).where(rows, 0).max(-1, keepdims=True)
        return ((i <= j) | ((i == j + 1) & is_unreduced[..., None])).where(h, 0), first, last

    def francis_step(
        count: Tensor, h: Tensor, z: Tensor, first: Tensor, last: Tensor, stalled_steps: Tensor
    ) -> Any:
        h, z = _chase_bulge(h, z, first, last, _double_shift_column(h, first, last, stalled_steps))
        h, first, new_last = deflate(h, stalled_steps)
        return count + 1, h, z, first, new_last, (new_last == last).where(stalled_steps + 1, 0)

    h, first, last = deflate(packed, zeros)
    if isinstance(n, int) and n < 3:
        return [h, z, last.squeeze(-1) != 0]
    _, h, z, _, last, _ = while_loop(
        lambda count, h, z, first, last, stalled_steps: (count < 30 * larger(n, 10)) & last.any(),
        francis_step,
        as_tensor(0, np.int32),
        h,
        z,
        first,
        last,
        zeros,
    )
    return [h, z, last.squeeze(-1) != 0]


def _block_triangular_order(a: Tensor) -> Tensor:
    """Returns the permutation that makes `a` block upper triangular with the smallest blocks.

    The eigenvalues of a permuted triangular matrix are then exact, however ill-conditioned they
    are.
    """
    n, (i, j) = a.shape[-1], index_grid(a)

    def add_paths_through(k: Tensor, reach: Tensor) -> Any:
        return [reach | (slice_in_dim(reach, -1, k, 1) & slice_in_dim(reach, -2, k, 1))]

    # Warshall's transitive closure of the nonzero pattern. Its strongly connected components are
    # the diagonal blocks.
    [reach] = for_loop(0, n, add_paths_through, ((a != 0) | (i == j)).astype(np.int32))
    block = (reach * reach.mT > 0).where(j, n).min(-1)
    return argsort(block.astype(np.int64) - reach.sum(-1).astype(np.int64) * n)


def _double_shift_column(h: Tensor, first: Tensor, last: Tensor, stalled_steps: Tensor) -> Tensor:
    """Returns the three nonzeros of the active block's first column of `(h - s)(h - t)`, scaled.

    The shifts s and t are the eigenvalues of the block's trailing 2 x 2 matrix `[[a, b], [c, d]]`.
    """
    diag, subdiag, superdiag = diagonal(h), diagonal(h, 1), diagonal(h, -1)
    a, b, c, d = (
        element_at(diag, last - 1),
        element_at(superdiag, last - 1),
        element_at(subdiag, last),
        element_at(diag, last),
    )
    is_exceptional, size = (
        stalled_steps % _EXCEPTIONAL_SHIFT_PERIOD == _EXCEPTIONAL_SHIFT_PERIOD - 1,
        magnitude(c) + magnitude(element_at(subdiag, last - 1)),
    )
    # LAPACK's exceptional shifts, which break the cycles of matrices such as permutations.
    centre = (stalled_steps % (2 * _EXCEPTIONAL_SHIFT_PERIOD) < _EXCEPTIONAL_SHIFT_PERIOD).where(
        d, element_at(diag, first)
    ) + 0.75 * size
    a, b, c, d = (
        is_exceptional.where(new, old)
        for new, old in zip((centre, -0.4375 * size, size, centre), (a, b, c, d), strict=True)
    )
    h00, h11 = element_at(diag, first), element_at(diag, first + 1)
    parts = [
        h00 - a,
        h00 - d,
        h11 - d,
        b,
        c,
        element_at(superdiag, first),
        element_at(subdiag, first + 1),
        element_at(subdiag, first + 2),
    ]
    joined = concatenate(parts, -1)
    h00_a, h00_d, h11_d, b, c, h01, h10, h21 = (divide(x, scale_factor(joined, -1)) for x in parts)
    return concatenate([h00_a * h00_d - b * c + h01 * h10, h10 * (h00_a + h11_d), h10 * h21], -1)


def _chase_bulge(
    h: Tensor, z: Tensor, first: Tensor, last: Tensor, start: Tensor
) -> tuple[Tensor, Tensor]:
    """Returns `h` and `z` after one Francis step on each matrix's active block.

    The reflector of `start` creates a bulge at the top, and the later ones chase it off the bottom.
    """
    *batch, n, _ = h.shape
    # H is stacked on Z, because the same reflectors act on the columns of both. Zero padding lets
    # the last step slice three rows and columns like the others.
    stacked = concatenate([h, full([*batch, 1, n], 0, h.dtype), z], -2)
    stacked = concatenate([stacked, full([*stacked.shape[:-1], 2], 0, h.dtype)], -1)
    three = arange(3)

    def step(k: Tensor, stacked: Tensor) -> Any:
        band = slice_in_dim(stacked, -2, k, 3)
        x = (k == first).where(start, index_in_dim(band, -1, (k - 1).maximum(0)))
        v, tau, _ = householder(((k >= first) & (k < last) & (k + three <= last)).where(x, 0), 0)
        stacked = update_slice_in_dim(stacked, -2, k, reflect_rows(v, tau.conj(), band))
        return [
            update_slice_in_dim(
                stacked, -1, k, reflect_columns(slice_in_dim(stacked, -1, k, 3), v, tau)
            )
        ]

    [stacked] = for_loop((last > 0).where(first, n).min(), last.max(), step, stacked)
    stacked = slice_in_dim(stacked, -1, 0, n)
    return slice_in_dim(stacked, -2, 0, n), slice_in_dim(stacked, -2, n + 1, n)


class DiagonalBlocks:
    """The 2 x 2 diagonal blocks `[[a, b], [c, d]]` of a quasi-triangular matrix.

    Each attribute has one element per row, and both rows of a block hold that block's numbers.
    `partner` is the block's other row, or the row itself in a block of order 1.
    """

    def __init__(self, h: Tensor) -> None:
        rows, diag, subdiag = arange(h.shape[-1]), diagonal(h), diagonal(h, 1)
        self.is_second = subdiag != 0
        self.is_first = (rows < h.shape[-1] - 1) & (take(subdiag, rows + 1, -1) != 0)
        self.partner = self.is_first.where(rows + 1, self.is_second.where(rows - 1, rows))
        top, bottom = self.partner.minimum(rows), self.partner.maximum(rows)
        a, d = take_along(diag, top, -1), take_along(diag, bottom, -1)
        b, c = take_along(diagonal(h, -1), top, -1), take_along(subdiag, bottom, -1)
        scale = magnitude(a - d).maximum(magnitude(b)).maximum(magnitude(c)).maximum(tiny(h))
        self.half_gap, self.b, self.c = (divide(x, scale) for x in ((a - d) * 0.5, b, c))
        self.discriminant = self.half_gap * self.half_gap + self.b * self.c
        self.mean, self.scale = (a + d) * 0.5, scale
        self.is_conjugate_pair = full((), False, np.bool_)  # Only a real matrix has these.
        if h.kind == "f":
            self.is_conjugate_pair = (self.partner != rows) & (self.discriminant < 0)

    def eigenvector(self) -> tuple[Tensor, Tensor]:
        """Returns the two components of one complex eigenvector of each block.

        For a conjugate pair, it belongs to the eigenvalue with positive imaginary part.
        """
        root = _sqrt(self.discriminant.astype(complex_dtype(self.c.dtype)))
        is_aligned = (
            root * self.half_gap.conj()
        ).real >= 0  # Choose the sign that avoids cancellation.
        return self.half_gap + is_aligned.where(root, -root), self.c.astype(root.dtype)

    def rotate(self, h: Tensor, z: Tensor, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """Returns `G^H h G` and `z G`, where each block of G has its first column along (x, y)."""
        length = norm(concatenate([x[..., None], y[..., None]], -1)).squeeze(-1)
        x, y = divide(x, length), divide(y, length)
        cosine = self.is_first.where(x, self.is_second.where(x.conj(), 1))[..., None, :]
        sine = self.is_first.where(y, self.is_second.where(-y.conj(), 0))[..., None, :]

        def rotate_columns(a: Tensor) -> Tensor:
            return a * cosine + take_along(a, self.partner[..., None, :], -1) * sine

        return adjoint(rotate_columns(adjoint(rotate_columns(h)))), rotate_columns(z)

    def values(self, t: Tensor) -> Tensor:
        """Returns the eigenvalues from the diagonal of `t`, with conjugate pairs made exact."""
        imag_part = abs(self.discriminant).sqrt() * self.scale
        exact = make_complex(self.mean.real, self.is_first.where(imag_part, -imag_part))
        return self.is_conjugate_pair.where(
            exact, diagonal(t) if self.c.kind == "c" else diagonal(t).real
        )


def _sqrt(z: Tensor) -> Tensor:
    """Returns a square root of each complex element, in real arithmetic."""
    larger_part = ((abs(z) + abs(z.real)) * 0.5).sqrt()
    smaller_part = (larger_part == 0).where(0, z.imag / (2 * larger_part))
    return (z.real >= 0).where(
        make_complex(larger_part, smaller_part), make_complex(smaller_part, larger_part)
    )


def schur(a: Tensor) -> list[Tensor]:
    """Returns the Schur form, the Schur vectors, the eigenvalues and `info`.

    The real Schur form keeps a 2 x 2 block for each conjugate pair of eigenvalues.
    """
    if same_size(a.shape[-1], 0):
        return [a, a, full(a.shape[:-1], 0, complex_dtype(a.dtype)), zero_info(a)]
    a, scale, is_finite = scale_matrix(a)
    h, z, is_unconverged = quasi_triangular(a)
    blocks, (i, j) = DiagonalBlocks(h), index_grid(a)
    x, y = blocks.eigenvector()
    if a.kind == "f":  # As in `lanv2`, the block of a conjugate pair gets equal diagonal elements.
        total = blocks.b + blocks.c
        length = (total * total + 4 * blocks.half_gap * blocks.half_gap).sqrt()
        x = blocks.is_conjugate_pair.where((length == 0).where(1, length + abs(total)), x.real)
        y = blocks.is_conjugate_pair.where(-2 * blocks.half_gap * phase(total), y.real)
    t, z = blocks.rotate(h, z, x, y)
    values, is_kept = blocks.values(t), (blocks.is_conjugate_pair & blocks.is_second)[..., None]
    t = (i == j).where(
        values.astype(a.dtype)[..., None], ((i < j) | ((i == j + 1) & is_kept)).where(t, 0)
    )
    return [t * scale[..., None], z, values * scale, (is_unconverged | ~is_finite).astype(np.int32)]


class _Gees(BuiltIn, abstract=True):
    method, cost = (
        "A permutation, Hessenberg form, and then Francis QR steps",
        "About n² steps of n",
    )
    accuracy = "Backward stable"

    a = matrix_operand(SQUARE)
    form, vectors = matrix_result(SQUARE, aliases="a"), matrix_result(SQUARE)
    mode, sort = char_attr("V"), char_attr("N")
    _mode, _sort = one_of("mode", "VN"), one_of("sort", "N")


class LapackRealGees(_Gees):
    target = lapack_targets("gees", None)
    real, imag = Result(type="T[*batch, n]"), Result(type="T[*batch, n]")
    selected, info = info_result(), info_result()

    def compute(self, a: Tensor) -> Any:
        form, vectors, values, info = schur(a)
        return form, vectors, values.real, values.imag, zero_info(a), info


class LapackComplexGees(_Gees):
    target = lapack_targets(None, "gees")
    values = Result(type="T[*batch, n]")
    selected, info = info_result(), info_result()

    def compute(self, a: Tensor) -> Any:
        *results, info = schur(a)
        return *results, zero_info(a), info
