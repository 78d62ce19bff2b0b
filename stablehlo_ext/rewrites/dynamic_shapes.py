"""Ops at dynamic sizes that IREE refuses, in terms of gathers that it takes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from stablehlo_ext._bindings import defining_op, ir
from stablehlo_ext.dynamic.windows import Span, padded, reduce_window
from stablehlo_ext.ops.arrays import (
    clamped,
    concatenate,
    entries,
    gather,
    indices,
    reshaped,
    sizes_for,
)
from stablehlo_ext.ops.tensor import Tensor, as_tensor, full, same_size
from stablehlo_ext.rewrites.driver import Rewrites, numbers, on_tensors, where_dynamic


def _reshape(op: ir.Operation, x: Tensor, sizes: Tensor) -> list[Tensor]:
    shape = sizes_for(op.result, entries(sizes.value))
    return [reshaped(x, shape)]


def _pad(op: ir.Operation, x: Tensor, fill: Tensor, *sizes: Tensor) -> list[Tensor]:
    low, high, interior = (entries(vector.value) for vector in sizes)
    return [padded(x, fill, [(a, b, c + 1) for a, b, c in zip(low, high, interior, strict=True)])]


def _fixed_pad(op: ir.Operation, x: Tensor, fill: Tensor) -> list[Tensor] | None:
    """IREE can only add entries at the edges."""
    low, high, interior = (
        numbers(op, name) for name in ("edge_padding_low", "edge_padding_high", "interior_padding")
    )
    if min(*low, *high) >= 0 and not any(interior):
        return None
    return [padded(x, fill, [(a, b, c + 1) for a, b, c in zip(low, high, interior, strict=True)])]


def _block(
    x: Tensor, starts: Sequence[Any], sizes: Sequence[Any], steps: Sequence[Any]
) -> list[Tensor]:
    if any(same_size(size, 0) for size in (*x.shape, *sizes)):
        return [full(sizes, 0, x.dtype)]
    where = [
        start + index * step
        for start, index, step in zip(starts, indices(sizes), steps, strict=True)
    ]
    return [gather(x, where)]


def _slice(op: ir.Operation, x: Tensor, *starts: Tensor) -> list[Tensor]:
    sizes = numbers(op, "slice_sizes")
    corner = [clamped(s, n - size) for s, n, size in zip(starts, x.shape, sizes, strict=True)]
    return _block(x, corner, sizes, [1] * x.ndim)


def _real_slice(op: ir.Operation, x: Tensor, *vectors: Tensor) -> list[Tensor]:
    """IREE fuses such a slice into the next op, and often cannot compile the two."""
    starts, limits, steps = (entries(vector.value) for vector in vectors)
    total = defining_op(op.operands[2])
    if total is not None and total.name == "stablehlo.add" and total.operands[0] == op.operands[1]:
        spans = entries(total.operands[1])  # They follow from the types, even if the starts do not.
    else:
        spans = [limit - start for start, limit in zip(starts, limits, strict=True)]
    sizes = [
        span if same_size(step, 1) else (span + step - 1) // step
        for span, step in zip(spans, steps, strict=True)
    ]
    return _block(x, starts, sizes_for(op.result, sizes), steps)


def _update_slice(op: ir.Operation, x: Tensor, block: Tensor, *starts: Tensor) -> list[Tensor]:
    if any(same_size(size, 0) for size in block.shape):
        return [x]
    where, is_inside = indices(x.shape), as_tensor(True)
    for i, start in enumerate(starts):
        where[i] = where[i] - clamped(start, x.shape[i] - block.shape[i])
        is_inside = is_inside & (where[i] >= 0) & (where[i] < block.shape[i])
    return [is_inside.where(gather(block, where), x)]


def spans_of(op: ir.Operation, rank: int) -> list[Span]:
    names = "window_dimensions", "window_strides", "base_dilations", "window_dilations"
    vectors, padding = (
        [numbers(op, name, [1] * rank) for name in names],
        numbers(op, "padding", [0, 0] * rank),
    )
    return [Span(*parts) for parts in zip(*vectors, padding[::2], padding[1::2], strict=True)]


def _reduce_window(op: ir.Operation, x: Tensor, *_: Tensor) -> list[Tensor]:
    return reduce_window(op, op, spans_of(op, x.ndim))


def _concatenate(op: ir.Operation, *parts: Tensor) -> list[Tensor] | None:
    """Without its empty parts."""
    axis = ir.IntegerAttr(op.attributes["dimension"]).value
    filled = [part for part in parts if not same_size(part.shape[axis], 0)]
    if len(filled) in (0, len(parts)):
        return None
    return filled if len(filled) == 1 else [concatenate(filled, axis)]


DYNAMIC_SHAPES: Rewrites = {
    "stablehlo.dynamic_reshape": on_tensors(_reshape),
    "stablehlo.dynamic_pad": on_tensors(_pad),
    "stablehlo.pad": where_dynamic(_fixed_pad),
    "stablehlo.concatenate": where_dynamic(_concatenate),
    "stablehlo.optimization_barrier": where_dynamic(lambda op, *operands: operands),
    "stablehlo.real_dynamic_slice": on_tensors(_real_slice),
    "stablehlo.dynamic_slice": where_dynamic(_slice),
    "stablehlo.dynamic_update_slice": where_dynamic(_update_slice),
    "stablehlo.reduce_window": where_dynamic(_reduce_window),
}
