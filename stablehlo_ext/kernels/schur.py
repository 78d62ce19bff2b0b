"""The Schur form, by Francis's double-shift QR algorithm in the matrix's own dtype."""

from __future__ import annotations

from typing import Any

import numpy as np

from stablehlo_ext.kernels.base import (
    SQUARE,
    BuiltIn,
    lapack,
    letter,
    matrix,
    matrix_result,
    one_of,
    status,
)
from stablehlo_ext.kernels.matrices import (
    adjoint,
    diagonal,
    divide,
    entry,
    epsilon,
    eye,
    from_parts,
    grid,
    largest,
    magnitude,
    no_failure,
    norm,
    normalized,
    phase,
    tiny,
)
from stablehlo_ext.kernels.qr import apply_q, reflect_columns, reflect_rows, reflector
from stablehlo_ext.kernels.reductions import hessenberg
from stablehlo_ext.ops.arrays import (
    arange,
    argsort,
    at,
    concatenate,
    for_loop,
    take,
    take_along,
    updated,
    while_loop,
    window,
)
from stablehlo_ext.ops.declarations import Result
from stablehlo_ext.ops.tensor import Tensor, as_tensor, complex_dtype, full, larger, same_size

# After this many sweeps with no new eigenvalue, a shift is made up, and then each as many again.
_PATIENCE = 10


def quasi_triangular(a: Tensor) -> list[Tensor]:
    """`Z^H a Z` with blocks of order 1 and 2 on its diagonal, Z, and whether the sweeps ran out.

    The entries of `a` are finite, and about 1 at most.
    """
    *batch, n, _ = a.shape
    order, (i, j), rows = _block_triangular_order(a), grid(a), arange(n)
    packed, taus = hessenberg(
        take_along(take_along(a, order[..., None], -2), order[..., None, :], -1)
    )
    z = apply_q(packed, taus, eye(a.shape, a.dtype), offset=1)
    z = take_along(z, argsort(order)[..., None], -2)
    nowhere = full([*batch, 1], 0, np.int32)

    def deflated(h: Tensor, stalls: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """`h` without negligible entries, and the first and last row of its last large block."""
        sizes, below = magnitude(diagonal(h)), magnitude(diagonal(h, 1))
        # An entry is small beside its neighbours, or at last beside the whole matrix.
        floor = (stalls > 3 * _PATIENCE).where(1, full((), epsilon(a), sizes.dtype))
        is_coupled = below > epsilon(a) * (sizes + take(sizes, rows - 1, -1)).maximum(floor)
        coupled = is_coupled.astype(np.int32)
        last = (coupled * take(coupled, rows - 1, -1) * rows).max(-1, keepdims=True)
        first = (~is_coupled & (rows <= last)).where(rows, 0).max(-1, keepdims=True)
        return ((i <= j) | ((i == j + 1) & is_coupled[..., None])).where(h, 0), first, last

    def sweep(
        count: Tensor, h: Tensor, z: Tensor, first: Tensor, last: Tensor, stalls: Tensor
    ) -> Any:
        h, z = _chase(h, z, first, last, _shifted_column(h, first, last, stalls))
        h, first, new_last = deflated(h, stalls)
        return count + 1, h, z, first, new_last, (new_last == last).where(stalls + 1, 0)

    h, first, last = deflated(packed, nowhere)
    if isinstance(n, int) and n < 3:
        return [h, z, last.squeeze(-1) != 0]
    _, h, z, _, last, _ = while_loop(
        lambda count, h, z, first, last, stalls: (count < 30 * larger(n, 10)) & last.any(),
        sweep,
        as_tensor(0, np.int32),
        h,
        z,
        first,
        last,
        nowhere,
    )
    return [h, z, last.squeeze(-1) != 0]


def _block_triangular_order(a: Tensor) -> Tensor:
    """The rows in an order that leaves the smallest blocks on the diagonal, and zeros below them.

    The eigenvalues of a triangular matrix are then exact, however ill-conditioned they are.
    """
    n, (i, j) = a.shape[-1], grid(a)

    def through(k: Tensor, reach: Tensor) -> Any:
        return [reach | (window(reach, -1, k, 1) & window(reach, -2, k, 1))]

    # Whether nonzero entries lead from one row to another. A block's rows all reach each other.
    [reach] = for_loop(0, n, through, ((a != 0) | (i == j)).astype(np.int32))
    block = (reach * reach.mT > 0).where(j, n).min(-1)
    return argsort(block.astype(np.int64) - reach.sum(-1).astype(np.int64) * n)


def _shifted_column(h: Tensor, first: Tensor, last: Tensor, stalls: Tensor) -> Tensor:
    """The direction of `(h - s)(h - t)` in the block's first column, for two shifts s and t."""
    middle, below, above = diagonal(h), diagonal(h, 1), diagonal(h, -1)
    a, b, c, d = (
        entry(middle, last - 1),
        entry(above, last - 1),
        entry(below, last),
        entry(middle, last),
    )
    is_stuck, size = (
        stalls % _PATIENCE == _PATIENCE - 1,
        magnitude(c) + magnitude(entry(below, last - 1)),
    )
    # LAPACK's exceptional shifts, which break the cycles of matrices such as permutations.
    centre = (stalls % (2 * _PATIENCE) < _PATIENCE).where(d, entry(middle, first)) + 0.75 * size
    a, b, c, d = (
        is_stuck.where(new, old)
        for new, old in zip((centre, -0.4375 * size, size, centre), (a, b, c, d), strict=True)
    )
    top, second = entry(middle, first), entry(middle, first + 1)
    parts = [
        top - a,
        top - d,
        second - d,
        b,
        c,
        entry(above, first),
        entry(below, first + 1),
        entry(below, first + 2),
    ]
    joined = concatenate(parts, -1)
    ta, td, sd, b, c, h01, h10, h21 = (divide(x, largest(joined, -1)) for x in parts)
    return concatenate([ta * td - b * c + h01 * h10, h10 * (ta + sd), h10 * h21], -1)


def _chase(
    h: Tensor, z: Tensor, first: Tensor, last: Tensor, start: Tensor
) -> tuple[Tensor, Tensor]:
    """Brings in a bulge at the top of each matrix's block, and chases it out at the bottom."""
    *batch, n, _ = h.shape
    # One matrix, since both turn their columns alike. With spares, each step can take three.
    both = concatenate([h, full([*batch, 1, n], 0, h.dtype), z], -2)
    both = concatenate([both, full([*both.shape[:-1], 2], 0, h.dtype)], -1)
    three = arange(3)

    def step(k: Tensor, both: Tensor) -> Any:
        band = window(both, -2, k, 3)
        x = (k == first).where(start, at(band, -1, (k - 1).maximum(0)))
        v, tau, _ = reflector(((k >= first) & (k < last) & (k + three <= last)).where(x, 0), 0)
        both = updated(both, -2, k, reflect_rows(v, tau.conj(), band))
        return [updated(both, -1, k, reflect_columns(window(both, -1, k, 3), v, tau))]

    [both] = for_loop((last > 0).where(first, n).min(), last.max(), step, both)
    both = window(both, -1, 0, n)
    return window(both, -2, 0, n), window(both, -2, n + 1, n)


class Blocks:
    """The blocks `[[a, b], [c, d]]` of a quasi-triangular matrix, seen from both of their rows."""

    def __init__(self, h: Tensor) -> None:
        rows, middle, below = arange(h.shape[-1]), diagonal(h), diagonal(h, 1)
        self.is_second = below != 0
        self.is_first = (rows < h.shape[-1] - 1) & (take(below, rows + 1, -1) != 0)
        self.partner = self.is_first.where(rows + 1, self.is_second.where(rows - 1, rows))
        top, bottom = self.partner.minimum(rows), self.partner.maximum(rows)
        a, d = take_along(middle, top, -1), take_along(middle, bottom, -1)
        b, c = take_along(diagonal(h, -1), top, -1), take_along(below, bottom, -1)
        scale = magnitude(a - d).maximum(magnitude(b)).maximum(magnitude(c)).maximum(tiny(h))
        self.half_gap, self.b, self.c = (divide(x, scale) for x in ((a - d) * 0.5, b, c))
        self.discriminant = self.half_gap * self.half_gap + self.b * self.c
        self.mean, self.scale = (a + d) * 0.5, scale
        self.is_pair = full((), False, np.bool_)  # Of conjugate eigenvalues, in a real matrix.
        if h.kind == "f":
            self.is_pair = (self.partner != rows) & (self.discriminant < 0)

    def eigenvector(self) -> tuple[Tensor, Tensor]:
        """Of each block, in complex numbers. Of a pair, that of the value above the real axis."""
        root = _sqrt(self.discriminant.astype(complex_dtype(self.c.dtype)))
        agrees = (root * self.half_gap.conj()).real >= 0  # Then their sum loses no digits.
        return self.half_gap + agrees.where(root, -root), self.c.astype(root.dtype)

    def turned(self, h: Tensor, z: Tensor, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """`h` and `z` in the basis in which each block's first vector points along `(x, y)`."""
        length = norm(concatenate([x[..., None], y[..., None]], -1)).squeeze(-1)
        x, y = divide(x, length), divide(y, length)
        own = self.is_first.where(x, self.is_second.where(x.conj(), 1))[..., None, :]
        other = self.is_first.where(y, self.is_second.where(-y.conj(), 0))[..., None, :]

        def columns(a: Tensor) -> Tensor:
            return a * own + take_along(a, self.partner[..., None, :], -1) * other

        return adjoint(columns(adjoint(columns(h)))), columns(z)

    def values(self, t: Tensor) -> Tensor:
        """The eigenvalues: the diagonal of the triangular `t`, with each pair made exact."""
        height = abs(self.discriminant).sqrt() * self.scale
        exact = from_parts(self.mean.real, self.is_first.where(height, -height))
        return self.is_pair.where(exact, diagonal(t) if self.c.kind == "c" else diagonal(t).real)


def _sqrt(z: Tensor) -> Tensor:
    larger_part = ((abs(z) + abs(z.real)) * 0.5).sqrt()
    smaller_part = (larger_part == 0).where(0, z.imag / (2 * larger_part))
    return (z.real >= 0).where(
        from_parts(larger_part, smaller_part), from_parts(smaller_part, larger_part)
    )


def schur(a: Tensor) -> list[Tensor]:
    """The form, its vectors, the eigenvalues and `info`. A real form keeps blocks for its pairs."""
    if same_size(a.shape[-1], 0):
        return [a, a, full(a.shape[:-1], 0, complex_dtype(a.dtype)), no_failure(a)]
    a, scale, is_finite = normalized(a)
    h, z, is_left = quasi_triangular(a)
    blocks, (i, j) = Blocks(h), grid(a)
    x, y = blocks.eigenvector()
    if a.kind == "f":  # LAPACK's standard block has equal entries on its diagonal.
        total = blocks.b + blocks.c
        length = (total * total + 4 * blocks.half_gap * blocks.half_gap).sqrt()
        x = blocks.is_pair.where((length == 0).where(1, length + abs(total)), x.real)
        y = blocks.is_pair.where(-2 * blocks.half_gap * phase(total), y.real)
    t, z = blocks.turned(h, z, x, y)
    values, is_kept = blocks.values(t), (blocks.is_pair & blocks.is_second)[..., None]
    t = (i == j).where(
        values.astype(a.dtype)[..., None], ((i < j) | ((i == j + 1) & is_kept)).where(t, 0)
    )
    return [t * scale[..., None], z, values * scale, (is_left | ~is_finite).astype(np.int32)]


class _Gees(BuiltIn, abstract=True):
    method, cost = "A permutation, Hessenberg form, and then Francis's QR", "About n² steps of n"
    accuracy = "Backward stable"

    a = matrix(SQUARE)
    form, vectors = matrix_result(SQUARE, aliases="a"), matrix_result(SQUARE)
    mode, sort = letter("V"), letter("N")
    _mode, _sort = one_of("mode", "VN"), one_of("sort", "N")


class LapackRealGees(_Gees):
    target = lapack("gees", None)
    real, imag = Result(type="T[*batch, n]"), Result(type="T[*batch, n]")
    selected, info = status(), status()

    def compute(self, a: Tensor) -> Any:
        form, vectors, values, info = schur(a)
        return form, vectors, values.real, values.imag, no_failure(a), info


class LapackComplexGees(_Gees):
    target = lapack(None, "gees")
    values = Result(type="T[*batch, n]")
    selected, info = status(), status()

    def compute(self, a: Tensor) -> Any:
        *results, info = schur(a)
        return *results, no_failure(a), info
