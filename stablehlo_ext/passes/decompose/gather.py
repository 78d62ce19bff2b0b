"""Any gather as a gather of single elements, at static or dynamic sizes."""

from __future__ import annotations

import math

import numpy as np

from stablehlo_ext._bindings import ir, stablehlo
from stablehlo_ext.passes.base import RewritePass
from stablehlo_ext.passes.decompose.choices import Has, choosing, has_loops
from stablehlo_ext.passes.decompose.flat import flat_gather
from stablehlo_ext.passes.editing import ints_attr
from stablehlo_ext.tensor.extents import MAX_EXTENT, is_static, same_size
from stablehlo_ext.tensor.indexing import (
    clamped,
    elements_of,
    for_loop,
    gather,
    index_in_dim,
    indices,
    sizes_for,
    slice_in_dim,
    update_slice_in_dim,
)
from stablehlo_ext.tensor.tensor import Tensor, as_tensor, full, sliced
from stablehlo_ext.types.dims import element_type


def gathers_elements(op: ir.Operation) -> bool:
    """Whether a `gather` reads single elements, each by a vector of i32 indices that comes last."""
    numbers = stablehlo.GatherDimensionNumbers(op.attributes["dimension_numbers"])
    x, starts = op.operands
    return bool(
        numbers.collapsed_slice_dims == numbers.start_index_map == list(range(x.type.rank))
        and numbers.index_vector_dim == starts.type.rank - 1
        and str(element_type(starts)) == "i32"
    )


def _gather(
    has: Has, op: ir.Operation, x: Tensor, starts: Tensor, sizes: Tensor | None = None
) -> list[Tensor]:
    """Computes the operand's index for each element of the result, as StableHLO's spec does."""
    numbers = stablehlo.GatherDimensionNumbers(op.attributes["dimension_numbers"])
    vector_axis = numbers.index_vector_dim
    extents = ints_attr(op, "slice_sizes") if sizes is None else elements_of(sizes.value)
    starts = starts[..., None] if vector_axis == starts.ndim else starts
    batch_axes = [i for i in range(starts.ndim) if i != vector_axis]
    sliced_axes = [
        i
        for i in range(x.ndim)
        if i not in numbers.collapsed_slice_dims + numbers.operand_batching_dims
    ]
    rank = len(batch_axes) + len(sliced_axes)
    batch_dims = [i for i in range(rank) if i not in numbers.offset_dims]
    result_sizes = dict(zip(batch_dims, (starts.shape[i] for i in batch_axes), strict=True))
    result_sizes |= dict(zip(numbers.offset_dims, (extents[i] for i in sliced_axes), strict=True))
    shape = sizes_for(op.result, [result_sizes[i] for i in range(rank)])
    if any(same_size(size, 0) for size in shape):
        return [full(shape, 0, x.dtype)]
    grid, positions = indices(shape), [as_tensor(0, np.int32)] * x.ndim
    for component, axis in enumerate(numbers.start_index_map):
        start = clamped(index_in_dim(starts, vector_axis, component), x.shape[axis] - extents[axis])
        positions[axis] = start.broadcast_in_dim(
            [n if i in batch_dims else 1 for i, n in enumerate(shape)], batch_dims
        )
    for axis, other in zip(
        numbers.operand_batching_dims, numbers.start_indices_batching_dims, strict=True
    ):
        positions[axis] = grid[batch_dims[batch_axes.index(other)]]
    for axis, dim in zip(sliced_axes, numbers.offset_dims, strict=True):
        positions[axis] = positions[axis] + grid[dim]
    elements = gather(x, positions)
    if not has(elements) and is_static((*x.shape, *shape)) and math.prod(x.shape) <= MAX_EXTENT:
        simpler = _from_vector(has, x, positions)
        elements = elements if simpler is None else simpler
    return [elements.broadcast_to(shape)]


def _from_vector(has: Has, x: Tensor, positions: list[Tensor]) -> Tensor | None:
    """Gathers from the flattened operand, or else reads one element at a time in a loop."""
    index, vector = as_tensor(0, np.int32), x.reshape(-1)
    for position, size in zip(positions, x.shape, strict=True):
        index = index * size + position
    if has(result := flat_gather(vector, index)):
        return result.reshape(index.shape)
    flat, zero = index.reshape(-1), as_tensor(0, np.int32)

    def step(i: Tensor, done: Tensor) -> list[Tensor]:
        element = slice_in_dim(vector, 0, index_in_dim(flat, 0, i), 1)
        return [update_slice_in_dim(done, 0, i, element)]

    zeros = full(flat.shape, 0, x.dtype)
    needed = sliced(vector, [zero], [1]), update_slice_in_dim(zeros, 0, zero, vector[:1])
    if not (has_loops(has) and all(map(has, needed))):
        return None
    return for_loop(0, flat.shape[0], step, zeros)[0].reshape(index.shape)


DECOMPOSE_GATHER = RewritePass(
    "decompose-gather",
    "Rewrites `gather` and `dynamic_gather` as a gather of single elements.",
    choosing({"gather dynamic_gather": _gather}),
)
