"""Reductions over sliding windows, in ops that every consumer takes at dynamic sizes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from stablehlo_ext._bindings import ir, stablehlo
from stablehlo_ext.core.operations import blocks
from stablehlo_ext.dynamic.sorting import copy_body
from stablehlo_ext.ops.arrays import arange, gather, indices, sizes_for, take, while_loop
from stablehlo_ext.ops.replay import can_replay, replay
from stablehlo_ext.ops.tensor import (
    Tensor,
    as_tensor,
    assume,
    from_value,
    larger,
    same_size,
    type_for,
)
from stablehlo_ext.types.dims import element_type
from stablehlo_ext.types.dtypes import ir_type_to_dtype


class Span(NamedTuple):
    """A window along one dimension. Each part is an int or a dynamic size."""

    extent: Any
    stride: Any
    base_dilation: Any
    dilation: Any
    low: Any
    high: Any


def padded(x: Tensor, fill: Tensor, edges: Sequence[tuple[Any, Any, Any]]) -> Tensor:
    """`stablehlo.pad` as a gather. Each dimension has a low and a high edge, and a step."""
    is_plain = [
        same_size(low, 0) and same_size(high, 0) and same_size(step, 1) for low, high, step in edges
    ]
    if all(is_plain):
        return x
    sizes = [
        n if plain else larger(larger((n - 1) * step + 1, 0) + low + high, 0)
        for n, (low, high, step), plain in zip(x.shape, edges, is_plain, strict=True)
    ]
    if any(same_size(n, 0) for n in x.shape):
        return fill.broadcast_to(sizes)
    where, is_inside = indices(sizes), as_tensor(True)
    for i, (low, _, step) in enumerate(edges):
        if not is_plain[i]:
            offset = where[i] - low
            where[i] = offset if same_size(step, 1) else offset.maximum(0) // step
            is_inside = (
                is_inside & (offset >= 0) & (where[i] < x.shape[i]) & (where[i] * step == offset)
            )
    return is_inside.where(gather(x, where), fill)


def reduce_window(op: ir.Operation, holder: ir.Operation, spans: Sequence[Span]) -> list[Tensor]:
    """The results of `op`, which starts with inputs and initial values. `holder` has the body."""
    dtypes = [ir_type_to_dtype(element_type(result)) for result in op.results]
    given = [
        Tensor(value).astype(dtype) for value, dtype in zip(op.operands, dtypes * 2, strict=False)
    ]
    inputs, starts = given[: len(dtypes)], given[len(dtypes) :]
    edges = [(span.low, span.high, span.base_dilation) for span in spans]
    inputs = [padded(x, start, edges) for x, start in zip(inputs, starts, strict=True)]
    inputs = [assume(x, inputs[0].shape) for x in inputs]
    counts = [
        n
        if same_size(s.extent, 1) and same_size(s.stride, 1)
        else larger(n - (s.extent - 1) * s.dilation - 1 + s.stride, 0) // s.stride
        for n, s in zip(inputs[0].shape, spans, strict=True)
    ]
    counts, body = sizes_for(op.results[0], counts), blocks(holder)[0]
    if any(same_size(count, 0) for count in counts):
        return [start.broadcast_to(counts) for start in starts]
    if not can_replay(body):
        return _gathered(inputs, starts, holder, spans, counts)
    # The last dimension first, which keeps each window's entries in row-major order.
    for axis in reversed(range(len(spans))):
        inputs = _doubled(inputs, body, axis, spans[axis], counts[axis])
    return [x.broadcast_to(counts) for x in replay(body, [*starts, *inputs])]


def _doubled(xs: list[Tensor], body: ir.Block, axis: int, span: Span, count: Any) -> list[Tensor]:
    """Along one axis in log(extent) steps, from runs of 1, 2, 4, ... entries that add up to it."""
    if same_size(span.extent, 1) and same_size(span.stride, 1):
        return xs
    everywhere, corners, n = arange(xs[0].shape[axis]), arange(count) * span.stride, len(xs)

    def joined(firsts: Sequence[Tensor], runs: Sequence[Tensor], at: Tensor) -> list[Tensor]:
        results = replay(body, [*firsts, *[take(run, at, axis) for run in runs]])
        return [x.broadcast_to(firsts[0].shape) for x in results]

    def step(length: Any, done: Any, *state: Tensor) -> list[Any]:
        totals, runs, is_used = state[:n], state[n:], (span.extent - 1) & length != 0
        longer = joined(totals, runs, corners + done * span.dilation)
        totals = tuple(
            as_tensor(is_used).where(new, old) for new, old in zip(longer, totals, strict=True)
        )
        doubled = joined(runs, runs, everywhere + length * span.dilation)
        return [2 * length, done + ((span.extent - 1) & length), *totals, *doubled]

    state: list[Any] = [1, 1, *[take(x, corners, axis) for x in xs], *xs]
    if isinstance(span.extent, int):
        while state[0] < span.extent:
            state = step(*state)
    else:
        one = as_tensor(1, np.int32)
        state = while_loop(
            lambda length, *_: (length < span.extent) & (length > 0), step, one, one, *state[2:]
        )
    return state[2 : 2 + n]


def _gathered(
    xs: list[Tensor],
    starts: list[Tensor],
    holder: ir.Operation,
    spans: Sequence[Span],
    counts: list[Any],
) -> list[Tensor]:
    """For a body with control flow: every window written out, and then a `reduce`."""
    rank = len(spans)
    where = indices([*counts, *[span.extent for span in spans]])
    positions = [where[i] * s.stride + where[rank + i] * s.dilation for i, s in enumerate(spans)]
    types, windows = (
        [type_for(counts, x.dtype) for x in xs],
        [gather(x, positions).value for x in xs],
    )
    reduce = stablehlo.ReduceOp(
        types, windows, [x.value for x in starts], list(range(rank, 2 * rank))
    )
    copy_body(holder, reduce.regions[0])
    return [from_value(result, counts) for result in reduce.results]
