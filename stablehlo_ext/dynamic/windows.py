"""Reductions over sliding windows, in ops that every consumer supports at dynamic sizes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from stablehlo_ext._bindings import ir, stablehlo
from stablehlo_ext.core.operations import blocks
from stablehlo_ext.dynamic.sorting import copy_body
from stablehlo_ext.tensor.extents import larger, same_size, type_for
from stablehlo_ext.tensor.indexing import arange, gather, indices, sizes_for, take, while_loop
from stablehlo_ext.tensor.tensor import Tensor, as_tensor, from_value, refine_shape
from stablehlo_ext.tensor.vectorize import can_vectorize, vectorize
from stablehlo_ext.types.dims import element_type
from stablehlo_ext.types.dtypes import ir_type_to_dtype


class WindowDimension(NamedTuple):
    """A window along one dimension, as in XLA. Each field is an int or a dynamic size."""

    extent: Any
    stride: Any
    base_dilation: Any
    dilation: Any
    low: Any
    high: Any


def padded_size(size: Any, low: Any, high: Any, dilation: Any) -> Any:
    """The size of a dimension after it is dilated and then padded."""
    return larger(larger((size - 1) * dilation + 1, 0) + low + high, 0)


def window_count(size: Any, extent: Any, stride: Any, dilation: Any) -> Any:
    """How many windows of `extent` elements fit a dimension, whose `size` includes its padding."""
    if same_size(extent, 1) and same_size(stride, 1):
        return size
    return larger(size - (extent - 1) * dilation - 1 + stride, 0) // stride


def padded(x: Tensor, fill: Tensor, edges: Sequence[tuple[Any, Any, Any]]) -> Tensor:
    """`stablehlo.pad` as a gather. `edges` has `(low, high, dilation)` for each dimension."""
    is_unchanged = [
        same_size(low, 0) and same_size(high, 0) and same_size(step, 1) for low, high, step in edges
    ]
    if all(is_unchanged):
        return x
    sizes = [
        n if unchanged else padded_size(n, low, high, step)
        for n, (low, high, step), unchanged in zip(x.shape, edges, is_unchanged, strict=True)
    ]
    if any(same_size(n, 0) for n in x.shape):
        return fill.broadcast_to(sizes)
    positions, is_inside = indices(sizes), as_tensor(True)
    for i, (low, _, step) in enumerate(edges):
        if not is_unchanged[i]:
            offset = positions[i] - low
            positions[i] = offset if same_size(step, 1) else offset.maximum(0) // step
            is_inside = (
                is_inside
                & (offset >= 0)
                & (positions[i] < x.shape[i])
                & (positions[i] * step == offset)
            )
    return is_inside.where(gather(x, positions), fill)


def reduce_window(
    op: ir.Operation, reducer: ir.Operation, window: Sequence[WindowDimension]
) -> list[Tensor]:
    """Emits the results of `op`, whose operands start with its inputs and initial values.

    The last region of `reducer` is the body of the reduction.
    """
    dtypes = [ir_type_to_dtype(element_type(result)) for result in op.results]
    given = [
        Tensor(value).astype(dtype) for value, dtype in zip(op.operands, dtypes * 2, strict=False)
    ]
    inputs, init_values = given[: len(dtypes)], given[len(dtypes) :]
    edges = [(dimension.low, dimension.high, dimension.base_dilation) for dimension in window]
    inputs = [padded(x, init, edges) for x, init in zip(inputs, init_values, strict=True)]
    inputs = [refine_shape(x, inputs[0].shape) for x in inputs]
    pairs = zip(inputs[0].shape, window, strict=True)
    counts = [window_count(size, d.extent, d.stride, d.dilation) for size, d in pairs]
    counts, body = sizes_for(op.results[0], counts), blocks(reducer)[0]
    if any(same_size(count, 0) for count in counts):
        return [init.broadcast_to(counts) for init in init_values]
    if not can_vectorize(body):
        return _reduce_gathered(inputs, init_values, reducer, window, counts)
    # Starting with the last dimension keeps each window's elements in row-major order.
    for axis in reversed(range(len(window))):
        inputs = _reduce_by_doubling(inputs, body, axis, window[axis], counts[axis])
    return [x.broadcast_to(counts) for x in vectorize(body, [*init_values, *inputs])]


def _reduce_by_doubling(
    inputs: list[Tensor], body: ir.Block, axis: int, dimension: WindowDimension, count: Any
) -> list[Tensor]:
    """Reduces along `axis` in log(extent) steps, by combining runs of 1, 2, 4, ... elements."""
    if same_size(dimension.extent, 1) and same_size(dimension.stride, 1):
        return inputs
    all_indices, origins, n = (
        arange(inputs[0].shape[axis]),
        arange(count) * dimension.stride,
        len(inputs),
    )

    def combine(firsts: Sequence[Tensor], runs: Sequence[Tensor], at: Tensor) -> list[Tensor]:
        results = vectorize(body, [*firsts, *[take(run, at, axis) for run in runs]])
        return [x.broadcast_to(firsts[0].shape) for x in results]

    def step(length: Any, done: Any, *state: Tensor) -> list[Any]:
        totals, runs, is_used = state[:n], state[n:], (dimension.extent - 1) & length != 0
        longer = combine(totals, runs, origins + done * dimension.dilation)
        totals = tuple(
            as_tensor(is_used).where(new, old) for new, old in zip(longer, totals, strict=True)
        )
        doubled = combine(runs, runs, all_indices + length * dimension.dilation)
        return [2 * length, done + ((dimension.extent - 1) & length), *totals, *doubled]

    state: list[Any] = [1, 1, *[take(x, origins, axis) for x in inputs], *inputs]
    if isinstance(dimension.extent, int):
        while state[0] < dimension.extent:
            state = step(*state)
    else:
        one = as_tensor(1, np.int32)
        state = while_loop(
            lambda length, *_: (length < dimension.extent) & (length > 0),
            step,
            one,
            one,
            *state[2:],
        )
    return state[2 : 2 + n]


def _reduce_gathered(
    inputs: list[Tensor],
    init_values: list[Tensor],
    reducer: ir.Operation,
    window: Sequence[WindowDimension],
    counts: list[Any],
) -> list[Tensor]:
    """Gathers every window and emits a `reduce`, for a body that cannot be vectorized."""
    rank = len(window)
    index = indices([*counts, *[dimension.extent for dimension in window]])
    positions = [index[i] * d.stride + index[rank + i] * d.dilation for i, d in enumerate(window)]
    types, windows = (
        [type_for(counts, x.dtype) for x in inputs],
        [gather(x, positions).value for x in inputs],
    )
    reduce = stablehlo.ReduceOp(
        types, windows, [x.value for x in init_values], list(range(rank, 2 * rank))
    )
    copy_body(reducer, reduce.regions[0])
    return [from_value(result, counts) for result in reduce.results]
