"""`sort` as a bitonic network, at static or dynamic sizes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from stablehlo_ext._bindings import ir
from stablehlo_ext.core.operations import blocks
from stablehlo_ext.passes.base import RewritePass
from stablehlo_ext.passes.decompose.bits import quotient, residue
from stablehlo_ext.passes.decompose.bodies import apply_body
from stablehlo_ext.passes.decompose.choices import Has, choosing, repeat
from stablehlo_ext.passes.editing import int_attr
from stablehlo_ext.tensor.extents import same_size
from stablehlo_ext.tensor.indexing import arange, iota, take, take_along
from stablehlo_ext.tensor.tensor import Tensor, as_tensor, refine_shape


def _step_count(size: Any) -> Any:
    """The depth of the network: blocks of `2 ** k` elements take `k` steps to merge."""
    if isinstance(size, int):
        levels: Any = (size - 1).bit_length()
    else:
        levels = (as_tensor(2 ** np.arange(31), np.int32) < size).sum()
    return levels * (levels + 1) // 2


def _sorting_order(
    has: Has,
    keys: Sequence[Tensor],
    order: Tensor,
    axis: int,
    precedes: Callable[[Sequence[Tensor], Sequence[Tensor]], Tensor],
) -> list[Tensor]:
    """Sorts `order`, which holds each element's index, together with `keys`.

    Every exchange puts the lesser element first. So the size need not be a power of two: an
    element whose partner would lie past the end stays where it is.
    """
    size = order.shape[axis]
    along = [size if i == axis else 1 for i in range(order.ndim)]

    def step(half: Tensor, distance: Tensor, *own: Tensor) -> list[Tensor]:
        here = arange(size)
        offset = residue(here, 2 * distance)
        # The first step of a merge pairs each element with its mirror image in the block.
        mirror = 2 * (distance - offset) - 1
        partner = here + (distance == half).where(
            mirror, (offset < distance).where(distance, -distance)
        )
        partner = (partner < size).where(partner, here)
        pairs = [(x, take(x, partner, axis)) for x in own]
        # The element that came later goes first only if it precedes the other, which is stable.
        came_first = pairs[0][0] < pairs[0][1]
        later = [came_first.where(other, mine) for mine, other in pairs[1:]]
        earlier = [came_first.where(mine, other) for mine, other in pairs[1:]]
        is_first = (here < partner).broadcast_in_dim(along, [axis])
        stays = came_first ^ precedes(later, earlier) ^ ~is_first
        is_merged = distance == 1
        return [
            is_merged.where(2 * half, half),
            is_merged.where(2 * half, quotient(distance, 2)),
            *[stays.where(mine, other) for mine, other in pairs],
        ]

    one = as_tensor(1, np.int32)
    return repeat(has, _step_count(size), step, one, one, order, *keys)[2:]


def _sort(has: Has, op: ir.Operation, *operands: Tensor) -> list[Tensor]:
    """Moves only the operands that the comparator reads, and gathers the others at the end."""
    shape, arguments = operands[0].shape, list(blocks(op)[0].arguments)
    axis = (int_attr(op, "dimension") if "dimension" in op.attributes else -1) % len(shape)
    if same_size(shape[axis], 1) or any(same_size(size, 0) for size in shape):
        return list(operands)
    inputs = [refine_shape(x, shape) for x in operands]
    read = sorted({i // 2 for i, argument in enumerate(arguments) if list(argument.uses)})

    def precedes(first: Sequence[Tensor], second: Sequence[Tensor]) -> Tensor:
        pairs = dict(zip(read, zip(first, second, strict=True), strict=True))
        given = [pairs.get(i, [as_tensor(0, x.dtype)] * 2) for i, x in enumerate(inputs)]
        return apply_body(op, [x for pair in given for x in pair])[0]

    order, *keys = _sorting_order(has, [inputs[i] for i in read], iota(shape, axis), axis, precedes)
    moved = dict(zip(read, keys, strict=True))
    return [moved[i] if i in moved else take_along(x, order, axis) for i, x in enumerate(inputs)]


DECOMPOSE_SORT = RewritePass(
    "decompose-sort",
    "Rewrites `sort` as a stable bitonic network.",
    choosing({"sort": _sort}),
)
