"""Ops at dynamic sizes that IREE refuses, in terms of gathers that it takes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from stablehlo_ext._bindings import ir, stablehlo
from stablehlo_ext.attributes.literals import named_attribute, to_numpy
from stablehlo_ext.dynamic.windows import Span, padded, reduce_window
from stablehlo_ext.ops.arrays import at, entries, gather, indices, sizes_for
from stablehlo_ext.ops.tensor import (
    Tensor,
    as_tensor,
    assume,
    elementwise,
    emit,
    full,
    is_static,
    same_size,
    sliced,
)
from stablehlo_ext.rewrites.driver import Rewrite, Rewrites, on_tensors
from stablehlo_ext.types.dims import element_type, is_dynamic
from stablehlo_ext.types.dtypes import ir_type_to_dtype


def numbers(op: ir.Operation, name: str, default: Sequence[int] = ()) -> list[int]:
    attribute = named_attribute(op, name)
    return list(default) if attribute is None else list(to_numpy(attribute).ravel().tolist())


def where_dynamic(compute: Callable[..., Sequence[Tensor] | None]) -> Rewrite:
    rule = on_tensors(compute)
    return lambda op: (
        rule(op) if any(is_dynamic(v.type) for v in (*op.operands, *op.results)) else None
    )


def _reshape(op: ir.Operation, x: Tensor, sizes: Tensor) -> list[Tensor]:
    shape = sizes_for(op.result, entries(sizes.value))
    if is_static((*x.shape, *shape)):
        return [x.reshape(shape)]
    if not x.ndim or any(same_size(size, 0) for size in (*x.shape, *shape)):
        return [(full((), 0, x.dtype) if x.ndim else x).broadcast_to(shape)]
    # In 64 bits, since there may be more entries than a size can count.
    number, where = full((), 0, np.int64), []
    for index, size in zip(indices(shape), shape, strict=True):
        number = number * size + index
    for size in x.shape[:0:-1]:
        divisor = as_tensor(size, np.int64).maximum(1)
        where.append(elementwise("remainder", number, divisor))
        number = elementwise("divide", number, divisor)
    return [gather(x, [number, *where[::-1]]).broadcast_to(shape)]


def _pad(op: ir.Operation, x: Tensor, fill: Tensor, *sizes: Tensor) -> list[Tensor]:
    low, high, interior = (entries(vector.value) for vector in sizes)
    return [padded(x, fill, [(a, b, c + 1) for a, b, c in zip(low, high, interior, strict=True)])]


def _clamped(start: Tensor, most: Any) -> Tensor:
    """As StableHLO keeps a slice inside its operand. Unsigned and 64-bit starts must not wrap."""
    if start.dtype.itemsize >= 4 and start.dtype != np.int32:
        start = start.maximum(0).minimum(2**31 - 1)
    return start.astype(np.int32).minimum(most).maximum(0)


def _slice(op: ir.Operation, x: Tensor, *starts: Tensor) -> list[Tensor]:
    sizes = numbers(op, "slice_sizes")
    corner = [_clamped(s, n - size) for s, n, size in zip(starts, x.shape, sizes, strict=True)]
    return [sliced(x, corner, sizes)]


def _update_slice(op: ir.Operation, x: Tensor, block: Tensor, *starts: Tensor) -> list[Tensor]:
    if any(same_size(size, 0) for size in block.shape):
        return [x]
    where, is_inside = indices(x.shape), as_tensor(True)
    for i, start in enumerate(starts):
        where[i] = where[i] - _clamped(start, x.shape[i] - block.shape[i])
        is_inside = is_inside & (where[i] >= 0) & (where[i] < block.shape[i])
    return [is_inside.where(gather(block, where), x)]


def _gather(
    op: ir.Operation, x: Tensor, starts: Tensor, sizes: Tensor | None = None
) -> list[Tensor] | None:
    """The formula of StableHLO's spec, for each entry of the result."""
    how = stablehlo.GatherDimensionNumbers(op.attributes["dimension_numbers"])
    vector_axis, everything = how.index_vector_dim, list(range(x.ndim))
    is_simplest = how.collapsed_slice_dims == how.start_index_map == everything and x.ndim > 1
    if (
        sizes is None
        and is_simplest
        and vector_axis == starts.ndim - 1
        and starts.dtype == np.int32
    ):
        return None
    extents = numbers(op, "slice_sizes") if sizes is None else entries(sizes.value)
    starts = starts[..., None] if vector_axis == starts.ndim else starts
    batch_axes = [i for i in range(starts.ndim) if i != vector_axis]
    sliced_axes = [
        i for i in everything if i not in how.collapsed_slice_dims + how.operand_batching_dims
    ]
    rank = len(batch_axes) + len(sliced_axes)
    places = [i for i in range(rank) if i not in how.offset_dims]
    by_place = dict(zip(places, (starts.shape[i] for i in batch_axes), strict=True))
    by_place |= dict(zip(how.offset_dims, (extents[i] for i in sliced_axes), strict=True))
    shape = sizes_for(op.result, [by_place[i] for i in range(rank)])
    if any(same_size(size, 0) for size in shape):
        return [full(shape, 0, x.dtype)]
    grid, where = indices(shape), [as_tensor(0, np.int32)] * x.ndim
    for entry, axis in enumerate(how.start_index_map):
        start = _clamped(at(starts, vector_axis, entry), x.shape[axis] - extents[axis])
        where[axis] = start.broadcast_in_dim(
            [n if i in places else 1 for i, n in enumerate(shape)], places
        )
    for axis, other in zip(how.operand_batching_dims, how.start_indices_batching_dims, strict=True):
        where[axis] = grid[places[batch_axes.index(other)]]
    for axis, place in zip(sliced_axes, how.offset_dims, strict=True):
        where[axis] = where[axis] + grid[place]
    return [gather(x, where).broadcast_to(shape)]


def spans_of(op: ir.Operation, rank: int) -> list[Span]:
    names = "window_dimensions", "window_strides", "base_dilations", "window_dilations"
    vectors, padding = (
        [numbers(op, name, [1] * rank) for name in names],
        numbers(op, "padding", [0, 0] * rank),
    )
    return [Span(*parts) for parts in zip(*vectors, padding[::2], padding[1::2], strict=True)]


def _reduce_window(op: ir.Operation, x: Tensor, *_: Tensor) -> list[Tensor]:
    return reduce_window(op, op, spans_of(op, x.ndim))


def _dot_general(op: ir.Operation, a: Tensor, b: Tensor) -> list[Tensor] | None:
    """IREE would reshape several free or contracted dimensions into one. They become batches."""
    how = stablehlo.DotDimensionNumbers(op.attributes["dot_dimension_numbers"])
    batches = [how.lhs_batching_dimensions, how.rhs_batching_dimensions]
    summed = [how.lhs_contracting_dimensions, how.rhs_contracting_dimensions]
    free = [
        [i for i in range(x.ndim) if i not in batches[s] + summed[s]] for s, x in enumerate((a, b))
    ]
    if all(len(axes) == 1 for axes in (*free, summed[0])):
        return None
    labels = [
        [("batch", i) for i in range(len(batches[0]))],
        [("left", i) for i in range(len(free[0]))] or [("left", -1)],
        [("right", i) for i in range(len(free[1]))] or [("right", -1)],
        [("sum", i) for i in range(len(summed[0]))] or [("sum", -1)],
    ]
    axes = [
        {("batch", i): x for i, x in enumerate(batches[s])}
        | {("sum", i): x for i, x in enumerate(summed[s])}
        | {(side, i): x for i, x in enumerate(free[s])}
        for s, side in enumerate(("left", "right"))
    ]
    sizes = {
        label: x.shape[axis]
        for x, found in zip((b, a), axes[::-1], strict=True)
        for label, axis in found.items()
    }
    outer = labels[0] + labels[1][:-1] + labels[2][:-1] + labels[3][:-1]
    rows, columns, inner = labels[1][-1], labels[2][-1], labels[3][-1]

    def spread(x: Tensor, found: dict[Any, int], order: list[Any]) -> Tensor:
        present = [label for label in order if label in found]
        x = assume(
            x.transpose([found[label] for label in present]), [sizes[label] for label in present]
        )
        return x.broadcast_in_dim(
            [sizes.get(label, 1) for label in order], map(order.index, present)
        )

    lhs, rhs = (
        spread(a, axes[0], [*outer, rows, inner]),
        spread(b, axes[1], [*outer, inner, columns]),
    )
    leading, dtype = list(range(len(outer))), ir_type_to_dtype(element_type(op.result))
    kept = {
        name: op.attributes[name]
        for name in ("precision_config", "algorithm")
        if name in op.attributes
    }
    dimensions = stablehlo.DotDimensionNumbers.get(leading, leading, [len(outer) + 1], [len(outer)])
    product = emit(
        "dot_general",
        (*lhs.shape[:-1], rhs.shape[-1]),
        dtype,
        lhs,
        rhs,
        dot_dimension_numbers=dimensions,
        **kept,
    )
    order = [*outer, rows, columns]
    wanted = [label for label in labels[0] + labels[1] + labels[2] if label in sizes]
    if extra := [i for i, label in enumerate(order) if label not in wanted]:
        product, order = (
            product.sum(extra).astype(dtype),
            [label for label in order if label in wanted],
        )
    return [product.transpose([order.index(label) for label in wanted])]


DYNAMIC_SHAPES: Rewrites = {
    "stablehlo.dynamic_reshape": on_tensors(_reshape),
    "stablehlo.dynamic_pad": on_tensors(_pad),
    "stablehlo.dynamic_gather": on_tensors(_gather),
    "stablehlo.gather": where_dynamic(_gather),
    "stablehlo.dynamic_slice": where_dynamic(_slice),
    "stablehlo.dynamic_update_slice": where_dynamic(_update_slice),
    "stablehlo.reduce_window": where_dynamic(_reduce_window),
    "stablehlo.dot_general": where_dynamic(_dot_general),
}
