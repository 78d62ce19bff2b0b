"""Any scatter as a scatter of single elements, at static or dynamic sizes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from stablehlo_ext._bindings import ir, stablehlo
from stablehlo_ext.dynamic.sorting import copy_body
from stablehlo_ext.tensor.indexing import (
    clamped,
    concatenate,
    index_in_dim,
    indices,
    reshaped,
    slice_in_dim,
)
from stablehlo_ext.tensor.tensor import Tensor, as_tensor, from_value, full
from stablehlo_ext.types.dims import element_type, with_element

# Marks a gather or scatter whose indices are known to be in range. Saved modules hold it.
IN_BOUNDS = "stablehlo_ext.in_bounds"


def scatter_elements(
    op: ir.Operation,
    inputs: Sequence[Tensor],
    positions: list[Tensor],
    is_inside: Tensor,
    updates: Sequence[Tensor],
) -> list[Tensor]:
    """Merges each update for which `is_inside` into `inputs[positions]`, with the body of `op`."""
    shape, total = inputs[0].shape, math.prod(updates[0].shape)
    # The other updates go to a spare row, which is cut off afterwards.
    positions = [is_inside.where(positions[0], shape[0]), *positions[1:]]
    spare = [concatenate([x, full([1, *x.shape[1:]], 0, x.dtype)], 0) for x in inputs]
    columns = [reshaped(index.broadcast_to(updates[0].shape), [total, 1]) for index in positions]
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
    scatter.attributes[IN_BOUNDS] = ir.UnitAttr.get()
    copy_body(op, scatter.regions[0])
    return [
        slice_in_dim(from_value(result, spare[0].shape), 0, 0, shape[0])
        for result in scatter.results
    ]


def window_axes(op: ir.Operation) -> list[int]:
    """The dimensions of a scatter's inputs along which an update has a window."""
    numbers = stablehlo.ScatterDimensionNumbers(op.attributes["scatter_dimension_numbers"])
    dropped = numbers.inserted_window_dims + numbers.input_batching_dims
    return [axis for axis in range(op.operands[0].type.rank) if axis not in dropped]


def positions_of(
    op: ir.Operation, shape: Sequence[Any], starts: Tensor, update_shape: Sequence[Any]
) -> tuple[list[Tensor], Tensor]:
    """The index in a scatter's inputs of each element of an update, and whether it is applied.

    As in XLA, a window that is partly out of bounds is skipped whole.
    """
    numbers = stablehlo.ScatterDimensionNumbers(op.attributes["scatter_dimension_numbers"])
    vector_axis, grid = numbers.index_vector_dim, indices(update_shape)
    starts = starts[..., None] if vector_axis == starts.ndim else starts
    batch_axes = [i for i in range(starts.ndim) if i != vector_axis]
    scatter_dims = [i for i in range(len(grid)) if i not in numbers.update_window_dims]
    window_dims = dict(zip(window_axes(op), numbers.update_window_dims, strict=True))
    offsets = {axis: grid[dim] for axis, dim in window_dims.items()}
    batching = numbers.input_batching_dims, numbers.scatter_indices_batching_dims
    for axis, other in zip(*batching, strict=True):
        offsets[axis] = grid[scatter_dims[batch_axes.index(other)]]
    positions = [offsets.get(i, as_tensor(0, np.int32)) for i in range(len(shape))]
    is_inside = as_tensor(True)
    for component, axis in enumerate(numbers.scattered_dims_to_operand_dims):
        sizes = [n if i in scatter_dims else 1 for i, n in enumerate(update_shape)]
        start = index_in_dim(starts, vector_axis, component).broadcast_in_dim(sizes, scatter_dims)
        last = shape[axis] - (update_shape[window_dims[axis]] if axis in window_dims else 1)
        positions[axis] = positions[axis] + clamped(start, last)
        is_inside = is_inside & (start >= 0) & (start <= last)
    return positions, is_inside


def scatter_by_element(op: ir.Operation, *operands: Tensor) -> list[Tensor]:
    """Rewrites a scatter on inputs that are not empty or 0-d."""
    count = len(op.results)
    inputs, starts, updates = operands[:count], operands[count], operands[count + 1 :]
    positions, is_inside = positions_of(op, inputs[0].shape, starts, updates[0].shape)
    return scatter_elements(op, inputs, positions, is_inside, updates)
