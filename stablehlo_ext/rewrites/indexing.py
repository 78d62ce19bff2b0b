"""Gathers and scatters as IREE takes them: within bounds, and at dynamic sizes entry by entry."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from stablehlo_ext._bindings import ir, stablehlo
from stablehlo_ext.dynamic.sorting import copy_body
from stablehlo_ext.ops.arrays import (
    at,
    clamped,
    concatenate,
    entries,
    gather,
    indices,
    reshaped,
    sizes_for,
    window,
)
from stablehlo_ext.ops.tensor import Tensor, as_tensor, from_value, full, is_static, same_size
from stablehlo_ext.rewrites.driver import Rewrites, numbers, on_tensors, remove_attributes
from stablehlo_ext.types.dims import element_type, with_element

_IN_BOUNDS = "stablehlo_ext.in_bounds"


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
    if sizes is None and is_static((*x.shape, *starts.shape)):
        _clamp_starts(
            op, starts, vector_axis, [x.shape[a] - extents[a] for a in how.start_index_map]
        )
        return None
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
        start = clamped(at(starts, vector_axis, entry), x.shape[axis] - extents[axis])
        where[axis] = start.broadcast_in_dim(
            [n if i in places else 1 for i, n in enumerate(shape)], places
        )
    for axis, other in zip(how.operand_batching_dims, how.start_indices_batching_dims, strict=True):
        where[axis] = grid[places[batch_axes.index(other)]]
    for axis, place in zip(sliced_axes, how.offset_dims, strict=True):
        where[axis] = where[axis] + grid[place]
    return [gather(x, where).broadcast_to(shape)]


def _clamp_starts(op: ir.Operation, starts: Tensor, vector_axis: int, limits: list[Any]) -> None:
    """The spec clamps them itself, but IREE would read out of bounds."""
    if limits and _IN_BOUNDS not in op.attributes:
        if len(limits) == 1:
            safe = clamped(starts, limits[0])
        else:
            parts = [window(starts, vector_axis, i, 1) for i in range(len(limits))]
            safe = concatenate(list(map(clamped, parts, limits)), vector_axis)
        op.operands[1] = safe.value
        op.attributes[_IN_BOUNDS] = ir.UnitAttr.get()


def _scatter(op: ir.Operation, *operands: Tensor) -> list[Tensor] | None:
    """As in XLA, a window that is partly outside is left out. IREE would write out of bounds."""
    how, count = (
        stablehlo.ScatterDimensionNumbers(op.attributes["scatter_dimension_numbers"]),
        len(op.results),
    )
    inputs, starts, updates = operands[:count], operands[count], operands[count + 1 :]
    shape, grid = inputs[0].shape, indices(updates[0].shape)
    if _IN_BOUNDS in op.attributes or not shape:
        return None
    if any(same_size(size, 0) for size in (*shape, *updates[0].shape)):
        return list(inputs)
    starts = starts[..., None] if how.index_vector_dim == starts.ndim else starts
    batch_axes = [i for i in range(starts.ndim) if i != how.index_vector_dim]
    places = [i for i in range(len(grid)) if i not in how.update_window_dims]
    windowed = [
        i for i in range(len(shape)) if i not in how.inserted_window_dims + how.input_batching_dims
    ]
    offsets = {
        axis: grid[place] for axis, place in zip(windowed, how.update_window_dims, strict=True)
    }
    extents = {
        axis: updates[0].shape[place]
        for axis, place in zip(windowed, how.update_window_dims, strict=True)
    }
    for axis, other in zip(how.input_batching_dims, how.scatter_indices_batching_dims, strict=True):
        offsets[axis] = grid[places[batch_axes.index(other)]]
    # IREE takes no window along a dimension that is indexed too.
    if all(is_static(x.shape) for x in operands) and extents.keys().isdisjoint(
        how.scattered_dims_to_operand_dims
    ):
        return _static_scatter(op, inputs, starts)
    where, is_inside = (
        [offsets.get(i, as_tensor(0, np.int32)) for i in range(len(shape))],
        as_tensor(True),
    )
    for entry, axis in enumerate(how.scattered_dims_to_operand_dims):
        sizes = [n if i in places else 1 for i, n in enumerate(updates[0].shape)]
        start = at(starts, how.index_vector_dim, entry).broadcast_in_dim(sizes, places)
        most = shape[axis] - extents.get(axis, 1)
        where[axis], is_inside = (
            where[axis] + clamped(start, most),
            is_inside & (start >= 0) & (start <= most),
        )
    return scatter_entries(op, inputs, where, is_inside, updates)


def scatter_entries(
    op: ir.Operation,
    inputs: Sequence[Tensor],
    where: list[Tensor],
    is_inside: Tensor,
    updates: Sequence[Tensor],
) -> list[Tensor]:
    """The results of `op`: its body merges each update into `inputs[where]`, if it is inside."""
    shape, total = inputs[0].shape, math.prod(updates[0].shape)
    where = [is_inside.where(where[0], shape[0]), *where[1:]]  # The rest go to a spare row.
    spare = [concatenate([x, full([1, *x.shape[1:]], 0, x.dtype)], 0) for x in inputs]
    columns = [reshaped(index.broadcast_to(updates[0].shape), [total, 1]) for index in where]
    axes = list(range(len(shape)))
    scatter = stablehlo.ScatterOp(
        [
            with_element(x.value, element_type(result))
            for x, result in zip(spare, op.results, strict=True)
        ],
        [x.value for x in spare],
        concatenate(columns, 1).value,
        [reshaped(x, [total]).value for x in updates],
        stablehlo.ScatterDimensionNumbers.get([], axes, [], [], axes, 1),
    )
    scatter.attributes[_IN_BOUNDS] = ir.UnitAttr.get()
    copy_body(op, scatter.regions[0])
    return [
        window(from_value(result, spare[0].shape), 0, 0, shape[0]) for result in scatter.results
    ]


def _static_scatter(
    op: ir.Operation, inputs: Sequence[Tensor], starts: Tensor
) -> list[Tensor] | None:
    """The same op, on inputs with room at their end for the windows that are left out."""
    how, shape = (
        stablehlo.ScatterDimensionNumbers(op.attributes["scatter_dimension_numbers"]),
        inputs[0].shape,
    )
    axes, vector_axis = how.scattered_dims_to_operand_dims, how.index_vector_dim
    if not axes:
        return None
    given, limits = (
        [window(starts, vector_axis, i, 1) for i in range(len(axes))],
        [shape[a] - 1 for a in axes],
    )
    is_inside = as_tensor(True)
    for start, most in zip(given, limits, strict=True):
        is_inside = is_inside & (start >= 0) & (start <= most)
    safe = list(map(clamped, given, limits))
    safe[0] = is_inside.where(safe[0], shape[axes[0]])
    room = [1 if i == axes[0] else size for i, size in enumerate(shape)]
    spare = [concatenate([x, full(room, 0, x.dtype)], axes[0]) for x in inputs]
    operands = [*spare, concatenate(safe, vector_axis)]
    copy = op.clone().operation
    for i, x in enumerate(operands):
        copy.operands[i] = x.value
    for result, x in zip(copy.results, spare, strict=True):
        result.set_type(with_element(x.value, element_type(result)))
    remove_attributes(copy, ["indices_are_sorted", "unique_indices"])
    copy.attributes[_IN_BOUNDS] = ir.UnitAttr.get()
    return [window(Tensor(result), axes[0], 0, shape[axes[0]]) for result in copy.results]


INDEXING: Rewrites = {
    "stablehlo.dynamic_gather": on_tensors(_gather),
    "stablehlo.gather": on_tensors(_gather),
    "stablehlo.scatter": on_tensors(_scatter),
}
