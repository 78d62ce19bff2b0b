"""`reduce_window` and `select_and_scatter`: pooling and its gradient."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from stablehlo_ext._bindings import ir
from stablehlo_ext.core.operations import blocks
from stablehlo_ext.dynamic.windows import WindowDimension, reduce_window
from stablehlo_ext.passes.base import RewritePass
from stablehlo_ext.passes.decompose.scatter import scatter_elements
from stablehlo_ext.passes.editing import ints_attr
from stablehlo_ext.passes.tensor_rewrites import on_tensors
from stablehlo_ext.tensor.extents import same_size
from stablehlo_ext.tensor.indexing import for_loop, gather, indices, sizes_for
from stablehlo_ext.tensor.tensor import Tensor, as_tensor, full
from stablehlo_ext.tensor.vectorize import can_vectorize, vectorize


def window_of(op: ir.Operation, rank: int) -> list[WindowDimension]:
    """The window of a `reduce_window` or a `select_and_scatter`, along each dimension."""
    names = "window_dimensions", "window_strides", "base_dilations", "window_dilations"
    vectors = [ints_attr(op, name, [1] * rank) for name in names]
    padding = ints_attr(op, "padding", [0, 0] * rank)
    rows = zip(*vectors, padding[::2], padding[1::2], strict=True)
    return [WindowDimension(*row) for row in rows]


def decompose_reduce_window(op: ir.Operation, x: Tensor, *_: Tensor) -> list[Tensor]:
    """Emits a `reduce_window` as gathers and the ops of its body."""
    return reduce_window(op, op, window_of(op, x.ndim))


def _select_and_scatter(
    op: ir.Operation, x: Tensor, source: Tensor, initial: Tensor
) -> list[Tensor] | None:
    """Loops over the elements of a window, in all windows at once. Padding is never selected."""
    select, window = blocks(op)[0], window_of(op, x.ndim)
    if not x.ndim or not can_vectorize(select):
        return None
    result = initial.broadcast_to(sizes_for(op.result, x.shape))
    if any(same_size(size, 0) for size in (*x.shape, *source.shape)):
        return [result]
    extents, corners = [span.extent for span in window], indices(source.shape)

    def position(number: Tensor) -> list[Tensor]:
        """The index in `x` of each window's element with this number, in row-major order."""
        return [
            corner * span.stride - span.low + number // math.prod(extents[i + 1 :]) % span.extent
            for i, (corner, span) in enumerate(zip(corners, window, strict=True))
        ]

    def step(number: Tensor, chosen: Tensor, best: Tensor) -> Any:
        positions, is_inside = position(number), as_tensor(True)
        for index, size in zip(positions, x.shape, strict=True):
            is_inside = is_inside & (index >= 0) & (index < size)
        candidate = gather(x, positions)
        [keeps_best] = vectorize(select, [best, candidate])
        wins = is_inside & ((chosen < 0) | ~keeps_best)
        return wins.where(number, chosen), wins.where(candidate, best)

    none_chosen = full(source.shape, -1, np.int32), full(source.shape, 0, x.dtype)
    chosen, _ = for_loop(0, math.prod(extents), step, *none_chosen)
    positions = [(chosen >= 0).where(index, 0) for index in position(chosen)]
    return scatter_elements(op, [result], positions, chosen >= 0, [source])


DECOMPOSE_POOLING = RewritePass(
    "decompose-pooling",
    "Rewrites `reduce_window` and `select_and_scatter` as gathers, loops and scatters.",
    {
        "stablehlo.reduce_window": on_tensors(decompose_reduce_window),
        "stablehlo.select_and_scatter": on_tensors(_select_and_scatter),
    },
)
