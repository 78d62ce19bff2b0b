"""`scatter` as a simpler one, or as a sort of its indices and a search, at static sizes."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy as np

from stablehlo_ext._bindings import ir, stablehlo
from stablehlo_ext.dynamic.sorting import copy_body
from stablehlo_ext.passes.base import RewritePass
from stablehlo_ext.passes.decompose.bits import quotient
from stablehlo_ext.passes.decompose.bodies import (
    ASSOCIATIVE,
    apply_body,
    combiner_of,
    result_dtypes,
)
from stablehlo_ext.passes.decompose.choices import Has, choosing, repeat
from stablehlo_ext.passes.decompose.flat import flat_scatter
from stablehlo_ext.passes.decompose.scatter import positions_of, window_axes
from stablehlo_ext.passes.tensor_rewrites import is_dynamic_op
from stablehlo_ext.tensor.extents import MAX_EXTENT, type_for
from stablehlo_ext.tensor.indexing import arange, concatenate, sort_with_indices, take, while_loop
from stablehlo_ext.tensor.tensor import Tensor, as_tensor, elementwise, full

Tensors = Sequence[Tensor]


def _scatter(has: Has, op: ir.Operation, *operands: Tensor) -> list[Tensor] | None:
    """Views the inputs and the updates as matrices, in which an update is one whole row."""
    count, dtypes = len(op.results), result_dtypes(op)
    if is_dynamic_op(op) or 2 * math.prod(operands[0].shape) > MAX_EXTENT:
        return None
    inputs, updates = (
        [x.astype(dtype) for x, dtype in zip(part, dtypes, strict=True)]
        for part in (operands[:count], operands[count + 1 :])
    )
    shape, update_shape = inputs[0].shape, updates[0].shape
    if 0 in (*shape, *update_shape):
        return inputs
    numbers = stablehlo.ScatterDimensionNumbers(op.attributes["scatter_dimension_numbers"])
    whole = {
        axis: dim
        for axis, dim in zip(window_axes(op), numbers.update_window_dims, strict=True)
        if axis not in numbers.scattered_dims_to_operand_dims and update_shape[dim] == shape[axis]
    }
    width = math.prod(shape[axis] for axis in whole)
    axes = [axis for axis in range(len(shape)) if axis not in whole]
    dims = [dim for dim in range(len(update_shape)) if dim not in whole.values()]
    grid = [size if dim in dims else 1 for dim, size in enumerate(update_shape)]
    positions, is_inside = positions_of(op, shape, operands[count], grid)
    target = as_tensor(0, np.int32)
    for axis in axes:
        target = target * shape[axis] + positions[axis]
    # An update that is out of bounds goes to the row after the last.
    target = is_inside.where(target, math.prod(shape) // width).broadcast_to(grid).reshape(-1)
    order = [*axes, *whole]
    results = _scatter_rows(
        has,
        op,
        [x.transpose(order).reshape(-1, width) for x in inputs],
        target,
        [x.transpose([*dims, *whole.values()]).reshape(-1, width) for x in updates],
    )
    back = np.argsort(order).tolist()
    return [x.reshape([shape[axis] for axis in order]).transpose(back) for x in results]


def _scatter_rows(
    has: Has, op: ir.Operation, inputs: Tensors, target: Tensor, updates: Tensors
) -> list[Tensor]:
    """Takes the cheapest way that the consumer has the ops for."""
    (height, width), [count] = inputs[0].shape, target.shape
    spare = [concatenate([x, full([1, width], 0, x.dtype)], 0).reshape(-1) for x in inputs]

    def elements(rows: Tensor) -> Tensor:
        return rows if width == 1 else rows[:, None] * width + arange(width)

    def without_spare(vectors: Tensors) -> list[Tensor]:
        return [x[:-width].reshape(height, width) for x in vectors]

    results = flat_scatter(spare, elements(target), updates, functools.partial(copy_body, op))
    if has(results[0]):
        return without_spare(results)
    if count > 1:
        target, order = sort_with_indices(target, 0, lambda a, b: a < b)
        updates = [take(x, order, 0) for x in updates]
    rows = _merged(has, op, [take(x, target, 0) for x in inputs], target, updates)
    is_first = (arange(count) == 0) | (take(target, arange(count) - 1, 0) != target)
    index = elements(is_first.where(target, height))
    results = [
        flat_scatter([x], index, [new], functools.partial(_store, x))[0]
        for x, new in zip(spare, rows, strict=True)
    ]
    if all(map(has, results)):
        return without_spare(results)
    first = _first_not_below(has, target, height)
    is_hit = (take(target, first, 0) == arange(height))[:, None]
    return [is_hit.where(take(new, first, 0), x) for x, new in zip(inputs, rows, strict=True)]


def _store(like: Tensor, region: ir.Region) -> None:
    block = region.blocks.append(*[type_for((), like.dtype)] * 2)
    with ir.InsertionPoint(block):
        stablehlo.return_([block.arguments[1]])


def _merged(has: Has, op: ir.Operation, rows: Tensors, target: Tensor, updates: Tensors) -> Tensors:
    """Applies each run of updates with one target to `rows`. Its first row gets the result."""
    [count], name = target.shape, combiner_of(op)
    one = as_tensor(1, np.int32)

    def ahead(distance: Tensor) -> tuple[Tensor, Tensor]:
        """For each update, the one at `distance` after it, and whether it is in the same run."""
        other = arange(count) + distance
        return other, ((other < count) & (take(target, other, 0) == target))[:, None]

    def doubled(distance: Tensor, *totals: Tensor) -> list[Tensor]:
        other, is_same = ahead(distance)
        later = [take(x, other, 0) for x in totals]
        if name != "store":
            later = [elementwise("add" if name == "subtract" else str(name), *totals, *later)]
        return [2 * distance, *map(is_same.where, later, totals)]

    def advanced(distance: Tensor, *results: Tensor) -> list[Tensor]:
        other, is_same = ahead(distance)
        new = apply_body(op, [*results, *[take(x, other, 0) for x in updates]])
        return [distance + 1, *map(is_same.where, new, results)]

    is_unique = "unique_indices" in op.attributes and bool(op.attributes["unique_indices"])
    if is_unique or count == 1:
        return apply_body(op, [*rows, *updates])
    if name in (*ASSOCIATIVE, "store", "subtract"):
        _, *totals = repeat(has, (count - 1).bit_length(), doubled, one, *updates)
        return apply_body(op, [*rows, *totals])
    # Any other body may depend on the grouping, so it gets the updates one after another.
    first = apply_body(op, [*rows, *updates])
    return while_loop(lambda distance, *_: ahead(distance)[1].any(), advanced, one, *first)[1:]


def _first_not_below(has: Has, ascending: Tensor, limit: int) -> Tensor:
    """For each number below `limit`, the index of the first element that is at least as large."""
    levels = (ascending.shape[0] - 1).bit_length()

    def step(stride: Tensor, first: Tensor) -> list[Tensor]:
        is_below = take(ascending, first + (stride - 1), 0) < arange(limit)
        return [quotient(stride, 2), is_below.where(first + stride, first)]

    start = as_tensor(2**levels // 2, np.int32), full([limit], 0, np.int32)
    first: Tensor = repeat(has, levels, step, *start)[1]
    return first


DECOMPOSE_SCATTER = RewritePass(
    "decompose-scatter",
    "Rewrites `scatter` as one into a vector, or as a sort and a search.",
    choosing({"scatter": _scatter}),
)
