"""Tensors that are empty, or have more dimensions than a device's kernels take."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from stablehlo_ext._bindings import ir, stablehlo
from stablehlo_ext.attributes.values import attributes_of
from stablehlo_ext.passes.decompose.bodies import apply_body, result_dtypes
from stablehlo_ext.passes.decompose.slicing import padding_of
from stablehlo_ext.passes.editing import int_attr, ints_attr
from stablehlo_ext.tensor.indexing import arange, clamped, concatenate, slice_in_dim, take
from stablehlo_ext.tensor.tensor import Tensor, elementwise, full, reduce

ELEMENTWISE = """abs add and atan2 bitcast_convert ceil compare convert cosine divide exponential
floor is_finite log logistic maximum minimum multiply negate not or power remainder
round_nearest_even rsqrt select shift_right_arithmetic sign sine sqrt subtract tan tanh xor"""
MOVES = """broadcast_in_dim concatenate dynamic_slice dynamic_update_slice iota pad reduce reverse
slice transpose"""
_MAX_RANK, _MAX_POWER_RANK = 5, 4


def without_empty_tensors(op: ir.Operation, *operands: Tensor) -> list[Tensor] | None:
    """Makes an empty result a constant, and computes any other without the empty operands."""
    shapes, name = [result.type.shape for result in op.results], op.name.partition(".")[2]
    parts = [x for x in operands if 0 not in x.shape]
    if 0 not in shapes[0]:
        if len(parts) == len(operands):
            return None
        if name == "concatenate":
            return [concatenate(parts, int_attr(op, "dimension"))]
        if name in ("dynamic_update_slice", "scatter"):
            return list(operands[: len(shapes)])
        if name in ("pad", "reduce", "reduce_window"):
            return [x.broadcast_to(shapes[0]) for x in operands[len(shapes) :]]
    return [full(shapes[0], 0, dtype) for dtype in result_dtypes(op)]


def reverse_one_at_a_time(op: ir.Operation, x: Tensor) -> list[Tensor]:
    """Reverses each dimension with an op of its own."""
    for axis in ints_attr(op, "dimensions"):
        x = x[(*[slice(None)] * axis, slice(None, None, -1))]
    return [x]


def _around(x: Tensor, axis: int) -> Tensor:
    """Merges the dimensions before `axis` into one, and those after it into another."""
    return x.reshape(math.prod(x.shape[:axis]), x.shape[axis], -1)


def _transposed(x: Tensor, order: Sequence[int]) -> Tensor:
    """Moves each dimension to the end in turn."""
    if list(order) == sorted(order):
        return x
    shape, current = x.shape, list(range(x.ndim))
    for axis in order:
        moved = _around(x, current.index(axis)).mT
        current = [*[other for other in current if other != axis], axis]
        x = moved.reshape([shape[other] for other in current])
    return x


def _broadcast(x: Tensor, shape: Sequence[int], dims: Sequence[int]) -> Tensor:
    sizes = dict(zip(dims, x.shape, strict=True))
    x = _transposed(x, np.argsort(dims).tolist())
    x = x.reshape([sizes.get(axis, 1) for axis in range(len(shape))])
    for axis, size in enumerate(shape):
        lines = _around(x, axis)
        lines = lines.broadcast_to([lines.shape[0], size, lines.shape[2]])
        x = lines.reshape(*shape[: axis + 1], *x.shape[axis + 1 :])
    return x


def _update(x: Tensor, update: Tensor, starts: Sequence[Tensor]) -> Tensor:
    """Stretches the update to the shape of `x`, and selects between the two."""
    is_inside = full(x.shape, True, np.bool_)
    for axis, (start, size) in enumerate(zip(starts, x.shape, strict=True)):
        extent = update.shape[axis]
        index = arange(size) - clamped(start, size - extent)
        is_inside &= ((index >= 0) & (index < extent)).broadcast_in_dim(x.shape, [axis])
        lines = take(_around(update, axis).transpose(1, 0, 2), clamped(index, extent - 1), 0)
        update = lines.transpose(1, 0, 2).reshape(*x.shape[: axis + 1], *update.shape[axis + 1 :])
    return is_inside.where(update, x)


def _moved(op: ir.Operation, name: str, x: Tensor, *others: Tensor) -> Tensor:
    """The elements of the result of one of `MOVES`, in order."""
    if name == "broadcast_in_dim":
        return _broadcast(x, op.result.type.shape, ints_attr(op, "broadcast_dimensions"))
    if name == "transpose":
        return _transposed(x, ints_attr(op, "permutation"))
    if name == "concatenate":
        return concatenate([_around(part, int_attr(op, "dimension")) for part in (x, *others)], 1)
    if name == "reduce":
        axes = ints_attr(op, "dimensions")
        rows = _transposed(x, [*[axis for axis in range(x.ndim) if axis not in axes], *axes])
        rows = rows.reshape(math.prod(op.result.type.shape), -1)
        return reduce([rows], others, [1], lambda *pair: apply_body(op, pair))[0]
    for axis in range(x.ndim):
        lines = _changed(op, name, axis, _around(x, axis), others)
        x = lines.reshape(*x.shape[:axis], -1, *x.shape[axis + 1 :])
    return x


def _changed(
    op: ir.Operation, name: str, axis: int, lines: Tensor, others: Sequence[Tensor]
) -> Tensor:
    """Does to the middle dimension of `lines` what `op` does to its dimension `axis`."""
    if name == "reverse":
        return lines[:, ::-1] if axis in ints_attr(op, "dimensions") else lines
    if name == "dynamic_slice":
        return slice_in_dim(lines, 1, others[axis], op.result.type.shape[axis])
    if name == "pad":
        edges = [[0, amounts[axis], 0] for amounts in padding_of(op)]
        return Tensor(stablehlo.pad(lines.value, others[0].value, *edges))
    keys = "start_indices", "limit_indices", "strides"
    return lines[:, slice(*[ints_attr(op, key)[axis] for key in keys])]


def with_few_dimensions(op: ir.Operation, *operands: Tensor) -> list[Tensor] | None:
    """Rewrites an op of a high rank as reshapes, and ops of rank 3 at most."""
    shape, name = op.results[0].type.shape, op.name.partition(".")[2]
    rank = max([len(shape), *[x.ndim for x in operands]])
    if rank <= (_MAX_POWER_RANK if name == "power" else _MAX_RANK) or len(op.results) > 1:
        return None
    if name == "iota":
        axis = int_attr(op, "iota_dimension")
        return [_broadcast(arange(shape[axis]).astype(*result_dtypes(op)), shape, [axis])]
    if name == "dynamic_update_slice":
        return [_update(operands[0], operands[1], operands[2:])]
    if name in MOVES.split():
        return [_moved(op, name, *operands).reshape(shape)]
    flat = [x.reshape(-1) for x in operands]
    return [
        elementwise(name, *flat, dtype=result_dtypes(op)[0], **attributes_of(op)).reshape(shape)
    ]
