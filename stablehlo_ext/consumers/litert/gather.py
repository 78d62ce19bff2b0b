"""Any gather as one of whole rows of a matrix, at indices that are in range."""

from __future__ import annotations

import math

import numpy as np

from stablehlo_ext._bindings import ir, stablehlo
from stablehlo_ext.passes.editing import ints_attr
from stablehlo_ext.tensor.indexing import arange, clamped, index_in_dim, take
from stablehlo_ext.tensor.tensor import Tensor, as_tensor


def gather_rows(op: ir.Operation, x: Tensor, starts: Tensor) -> list[Tensor]:
    """The dimensions that the slices cover whole make a row, and the others number the rows."""
    numbers = stablehlo.GatherDimensionNumbers(op.attributes["dimension_numbers"])
    extents, shape = ints_attr(op, "slice_sizes"), op.result.type.shape
    vector_axis, dropped = (
        numbers.index_vector_dim,
        numbers.collapsed_slice_dims + numbers.operand_batching_dims,
    )
    sliced_axes = [axis for axis in range(x.ndim) if axis not in dropped]
    offsets = dict(zip(sliced_axes, numbers.offset_dims, strict=True))
    whole = {axis: dim for axis, dim in offsets.items() if extents[axis] == x.shape[axis]}
    # The row numbers have the result's batch dimensions, and then its other offset dimensions.
    dims = [dim for dim in range(len(shape)) if dim not in numbers.offset_dims]
    partial = [axis for axis in offsets if axis not in whole]
    grid = [shape[dim] for dim in dims] + [extents[axis] for axis in partial]
    starts = starts[..., None] if vector_axis == starts.ndim else starts
    batch_axes = [axis for axis in range(starts.ndim) if axis != vector_axis]
    batching = zip(numbers.operand_batching_dims, numbers.start_indices_batching_dims, strict=True)
    counted = {axis: batch_axes.index(other) for axis, other in batching}
    counted |= {axis: len(dims) + i for i, axis in enumerate(partial)}

    axes, row = [axis for axis in range(x.ndim) if axis not in whole], as_tensor(0, np.int32)
    for axis in axes:
        row = row * x.shape[axis]
        if axis in counted:
            row += arange(grid[counted[axis]]).broadcast_in_dim(grid, [counted[axis]])
        if axis in numbers.start_index_map:
            start = index_in_dim(starts, vector_axis, numbers.start_index_map.index(axis))
            start = clamped(start, x.shape[axis] - max(extents[axis], 1))
            row += start.broadcast_in_dim(grid, range(len(dims)))
    matrix = x.transpose([*axes, *whole]).reshape(-1, math.prod(x.shape[axis] for axis in whole))
    rows = take(matrix, row.broadcast_to(grid).reshape(-1), 0)
    dims += [offsets[axis] for axis in (*partial, *whole)]
    return [rows.reshape([shape[dim] for dim in dims]).transpose(np.argsort(dims).tolist())]
