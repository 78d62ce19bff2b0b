"""Reshapes, pads and slices in simpler ops, at static or dynamic sizes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from stablehlo_ext._bindings import defining_op, ir
from stablehlo_ext.dynamic.windows import padded
from stablehlo_ext.passes.base import RewritePass
from stablehlo_ext.passes.editing import ints_attr
from stablehlo_ext.passes.tensor_rewrites import on_tensors
from stablehlo_ext.tensor.extents import is_static, same_size
from stablehlo_ext.tensor.indexing import (
    clamped,
    concatenate,
    elements_of,
    gather,
    indices,
    reshaped,
    sizes_for,
    slice_in_dim,
)
from stablehlo_ext.tensor.tensor import Tensor, as_tensor, full


def _dynamic_reshape(op: ir.Operation, x: Tensor, sizes: Tensor) -> list[Tensor]:
    return [reshaped(x, sizes_for(op.result, elements_of(sizes.value)))]


def padding_of(pad: ir.Operation) -> list[list[int]]:
    """The low, high and interior padding of a `stablehlo.pad`."""
    names = "edge_padding_low", "edge_padding_high", "interior_padding"
    return [ints_attr(pad, name) for name in names]


def _pad_along(x: Tensor, fill: Tensor, axis: int, low: int, high: int, gap: int) -> Tensor:
    """Pads one dimension of a static tensor, by concatenating and slicing."""
    before, size, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    length = size + max(size - 1, 0) * gap
    kept = length - max(-low, 0) - max(-high, 0)
    if kept <= 0 or 0 in x.shape:
        return fill.broadcast_to([*before, length + low + high, *after])
    if length > size:
        leading, trailing = math.prod(before) * size, math.prod(after)
        gaps = fill.broadcast_to([leading, gap * trailing])
        x = concatenate([x.reshape(leading, trailing), gaps], 1).reshape(*before, -1, *after)
    x = slice_in_dim(x, axis, max(-low, 0), kept)
    first, last = ([fill.broadcast_to([*before, n, *after])] if n > 0 else [] for n in (low, high))
    return concatenate([*first, x, *last], axis) if first or last else x


def _pad(op: ir.Operation, x: Tensor, fill: Tensor, *sizes: Tensor) -> list[Tensor]:
    vectors: Any = [elements_of(vector.value) for vector in sizes] or padding_of(op)
    if not sizes and is_static(x.shape):
        for axis, amounts in enumerate(zip(*vectors, strict=True)):
            x = _pad_along(x, fill, axis, *amounts)
        return [x]
    edges = [(low, high, gap + 1) for low, high, gap in zip(*vectors, strict=True)]
    return [padded(x, fill, edges)]


def _gather_block(
    x: Tensor, starts: Sequence[Any], sizes: Sequence[Any], strides: Sequence[Any]
) -> list[Tensor]:
    if any(same_size(size, 0) for size in (*x.shape, *sizes)):
        return [full(sizes, 0, x.dtype)]
    positions = [
        start + index * stride
        for start, index, stride in zip(starts, indices(sizes), strides, strict=True)
    ]
    return [gather(x, positions)]


def _dynamic_slice(op: ir.Operation, x: Tensor, *starts: Tensor) -> list[Tensor]:
    sizes = ints_attr(op, "slice_sizes")
    corner = [clamped(s, n - size) for s, n, size in zip(starts, x.shape, sizes, strict=True)]
    return _gather_block(x, corner, sizes, [1] * x.ndim)


def _real_dynamic_slice(op: ir.Operation, x: Tensor, *vectors: Tensor) -> list[Tensor]:
    starts, limits, strides = (elements_of(vector.value) for vector in vectors)
    limit = defining_op(op.operands[2])
    if limit is not None and limit.name == "stablehlo.add" and limit.operands[0] == op.operands[1]:
        # In `start + lengths`, the lengths follow from the types even if the start is data.
        lengths = elements_of(limit.operands[1])
    else:
        lengths = [limit - start for start, limit in zip(starts, limits, strict=True)]
    sizes = [
        length if same_size(stride, 1) else (length + stride - 1) // stride
        for length, stride in zip(lengths, strides, strict=True)
    ]
    return _gather_block(x, starts, sizes_for(op.result, sizes), strides)


def _dynamic_update_slice(
    op: ir.Operation, x: Tensor, update: Tensor, *starts: Tensor
) -> list[Tensor]:
    if any(same_size(size, 0) for size in update.shape):
        return [x]
    positions, is_inside = indices(x.shape), as_tensor(True)
    for i, start in enumerate(starts):
        positions[i] = positions[i] - clamped(start, x.shape[i] - update.shape[i])
        is_inside = is_inside & (positions[i] >= 0) & (positions[i] < update.shape[i])
    return [is_inside.where(gather(update, positions), x)]


DECOMPOSE_SLICING = RewritePass(
    "decompose-slicing",
    "Rewrites static pads as concatenations, and dynamic pads, reshapes and slices as gathers.",
    {
        "stablehlo.dynamic_pad": on_tensors(_pad),
        "stablehlo.dynamic_reshape": on_tensors(_dynamic_reshape),
        "stablehlo.dynamic_slice": on_tensors(_dynamic_slice),
        "stablehlo.dynamic_update_slice": on_tensors(_dynamic_update_slice),
        "stablehlo.pad": on_tensors(_pad),
        "stablehlo.real_dynamic_slice": on_tensors(_real_dynamic_slice),
    },
)
