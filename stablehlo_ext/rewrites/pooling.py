"""`select_and_scatter`, the gradient of pooling. IREE refuses most, and breaks ties wrongly."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from stablehlo_ext._bindings import ir
from stablehlo_ext.core.operations import blocks
from stablehlo_ext.ops.arrays import for_loop, gather, indices, sizes_for
from stablehlo_ext.ops.replay import can_replay, replay
from stablehlo_ext.ops.tensor import Tensor, as_tensor, full, same_size
from stablehlo_ext.rewrites.driver import Rewrites, on_tensors
from stablehlo_ext.rewrites.dynamic_shapes import spans_of
from stablehlo_ext.rewrites.indexing import scatter_entries


def _select_and_scatter(
    op: ir.Operation, x: Tensor, source: Tensor, start: Tensor
) -> list[Tensor] | None:
    """All windows go through their entries together. Padding is never selected."""
    select, spans = blocks(op)[0], spans_of(op, x.ndim)
    if not x.ndim or not can_replay(select):
        return None
    result = start.broadcast_to(sizes_for(op.result, x.shape))
    if any(same_size(size, 0) for size in (*x.shape, *source.shape)):
        return [result]
    extents, corners = [span.extent for span in spans], indices(source.shape)

    def position(number: Tensor) -> list[Tensor]:
        """Of each window's entry with this number in row-major order."""
        return [
            corner * span.stride - span.low + number // math.prod(extents[i + 1 :]) % span.extent
            for i, (corner, span) in enumerate(zip(corners, spans, strict=True))
        ]

    def step(number: Tensor, chosen: Tensor, best: Tensor) -> Any:
        where, is_inside = position(number), as_tensor(True)
        for index, size in zip(where, x.shape, strict=True):
            is_inside = is_inside & (index >= 0) & (index < size)
        candidate = gather(x, where)
        [stays] = replay(select, [best, candidate])
        wins = is_inside & ((chosen < 0) | ~stays)
        return wins.where(number, chosen), wins.where(candidate, best)

    nothing = full(source.shape, -1, np.int32), full(source.shape, 0, x.dtype)
    chosen, _ = for_loop(0, math.prod(extents), step, *nothing)
    where = [(chosen >= 0).where(index, 0) for index in position(chosen)]
    return scatter_entries(op, [result], where, chosen >= 0, [source])


POOLING: Rewrites = {"stablehlo.select_and_scatter": on_tensors(_select_and_scatter)}
