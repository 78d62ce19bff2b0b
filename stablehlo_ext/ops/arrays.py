"""Indices, gathers and loops over `Tensor`s, for the library's own decompositions."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from stablehlo_ext._bindings import Value, defining_op, ir, stablehlo
from stablehlo_ext.attributes.literals import constant_integers
from stablehlo_ext.ops.sizes import cast
from stablehlo_ext.ops.tensor import (
    Extent,
    Tensor,
    as_tensor,
    broadcast_shapes,
    elementwise,
    emit,
    from_value,
    full,
    is_static,
    same_size,
    shape_vector,
    sliced,
    type_for,
)
from stablehlo_ext.types.dims import dims_of


def arange(size: Extent) -> Tensor:
    if isinstance(size, int):
        return emit("iota", [size], np.int32, iota_dimension=0)
    return emit("dynamic_iota", [size], np.int32, shape_vector([size]), iota_dimension=0)


def indices(shape: Sequence[Extent]) -> list[Tensor]:
    """The index along each dimension, with size 1 along the others."""
    return [
        arange(size).broadcast_in_dim([size if j == i else 1 for j in range(len(shape))], [i])
        for i, size in enumerate(shape)
    ]


def concatenate(parts: Sequence[Tensor], axis: int) -> Tensor:
    shape: list[Any] = list(parts[0].shape)
    shape[axis] = sum((part.shape[axis] for part in parts[1:]), shape[axis])
    return emit("concatenate", shape, parts[0].dtype, *parts, dimension=axis % len(shape))


def window(x: Tensor, axis: int, start: Extent, size: Extent) -> Tensor:
    """`size` entries along `axis`, all of which must exist."""
    starts: list[Any] = [0] * x.ndim
    sizes = list(x.shape)
    starts[axis], sizes[axis] = start, size
    return x if same_size(size, x.shape[axis]) else sliced(x, starts, sizes)


def at(x: Tensor, axis: int, index: Extent) -> Tensor:
    """One entry along `axis`, which must exist."""
    return window(x, axis, index, 1).squeeze(axis)


def updated(x: Tensor, axis: int, start: Extent, block: Tensor) -> Tensor:
    """`x` with `block`, which is as large along every other dimension, at `start`."""
    sizes = [block.shape[i] if i == axis % x.ndim else size for i, size in enumerate(x.shape)]
    corner = [as_tensor(start if i == axis % x.ndim else 0, np.int32) for i in range(x.ndim)]
    return emit("dynamic_update_slice", x.shape, x.dtype, x, block.broadcast_to(sizes), *corner)


def gather(x: Tensor, positions: Sequence[Any]) -> Tensor:
    """`x[positions]`, with one index for each dimension. They are broadcast, and kept in range.

    This is the one form of gather that every consumer takes at dynamic sizes.
    """
    where = [as_tensor(position, np.int32) for position in positions]
    if not where:
        return x
    if any(same_size(size, 0) for size in x.shape):
        return full(broadcast_shapes(*[p.shape for p in where]), 0, x.dtype)
    if x.ndim == 1 and not is_static((*x.shape, *where[0].shape)):
        return gather(x[None], [0, *where])  # IREE would take it for another op.
    shape, axes = broadcast_shapes(*[p.shape for p in where]), list(range(x.ndim))
    vectors = concatenate([p[..., None].broadcast_to((*shape, 1)) for p in where], -1)
    numbers = stablehlo.GatherDimensionNumbers.get([], axes, [], [], axes, len(shape))
    return emit(
        "gather", shape, x.dtype, x, vectors, dimension_numbers=numbers, slice_sizes=[1] * x.ndim
    )


def take_along(x: Tensor, positions: Tensor, axis: int) -> Tensor:
    """`numpy.take_along_axis`. The positions are broadcast against the other dimensions."""
    where = indices(x.shape)
    where[axis] = positions
    return gather(x, where)


def take(x: Tensor, positions: Tensor, axis: int) -> Tensor:
    """`numpy.take`, for a vector of positions."""
    axis, [count] = axis % x.ndim, positions.shape
    if not is_static((*x.shape, count)) or 0 in x.shape:
        spread = positions.broadcast_in_dim(
            [count if i == axis else 1 for i in range(x.ndim)], [axis]
        )
        return take_along(x, spread, axis)
    others = [i for i in range(x.ndim) if i != axis]
    numbers = stablehlo.GatherDimensionNumbers.get(others, [axis], [], [], [axis], 1)
    before, after = x.shape[:axis], x.shape[axis + 1 :]
    return emit(
        "gather",
        (*before, count, *after),
        x.dtype,
        x,
        positions[:, None],
        dimension_numbers=numbers,
        slice_sizes=[*before, 1, *after],
    )


def argmax(x: Tensor) -> Tensor:
    """Where the first largest entry stands along the last dimension. A NaN counts as largest."""
    [size], is_top = x.shape[-1:], (x == x.max(-1, keepdims=True)) | (x != x)
    return is_top.where(arange(size), size - 1).min(-1)


def argsort(x: Tensor) -> Tensor:
    """The order that sorts the last dimension, which holds no NaN."""
    operands = [x, arange(x.shape[-1]).broadcast_to(x.shape)]
    sort = stablehlo.SortOp(
        [v.type for v in operands],
        [v.value for v in operands],
        dimension=x.ndim - 1,
        is_stable=True,
    )
    block = sort.comparator.blocks.append(*[type_for((), v.dtype) for v in operands for _ in "ab"])
    with ir.InsertionPoint(block):
        stablehlo.return_([(Tensor(block.arguments[0]) < block.arguments[1]).value])
    return from_value(sort.results[1], x.shape)


def while_loop(
    holds: Callable[..., Any], step: Callable[..., Iterable[Any]], *state: Tensor
) -> list[Tensor]:
    """`while holds(*state): state = step(*state)`. Each part keeps its dtype and shape."""
    types = [x.type for x in state]
    loop = stablehlo.WhileOp(types, [x.value for x in state])

    def tensors(values: Iterable[Value]) -> list[Tensor]:
        return [from_value(value, x.shape) for value, x in zip(values, state, strict=True)]

    with ir.InsertionPoint(block := loop.cond.blocks.append(*types)):
        stablehlo.return_([holds(*tensors(block.arguments)).value])
    with ir.InsertionPoint(block := loop.body.blocks.append(*types)):
        pairs = zip(step(*tensors(block.arguments)), state, strict=True)
        stablehlo.return_(
            [cast(as_tensor(new, x.dtype).broadcast_to(x.shape).value, x.type) for new, x in pairs]
        )
    return tensors(loop.results)


def for_loop(
    start: Extent, stop: Extent, step: Callable[..., Iterable[Any]], *state: Tensor
) -> list[Tensor]:
    """`for k in range(start, stop): state = step(k, *state)`."""
    if isinstance(start, int) and isinstance(stop, int) and start >= stop:
        return list(state)  # Its body might index an empty tensor.
    first = as_tensor(start, np.int32)
    return while_loop(
        lambda k, *_: k < stop, lambda k, *rest: (k + 1, *step(k, *rest)), first, *state
    )[1:]


def entries(value: Value) -> list[Any]:
    """The entries of a small integer tensor, in row-major order: each an int where it is known."""
    dims, op = dims_of(value.type), defining_op(value)
    if (numbers := constant_integers(value)) is not None:
        return numbers
    if dims is None or not is_static(dims):  # type: ignore[arg-type]
        if op is not None and op.name == "stablehlo.convert":
            return entries(op.operands[0])
        raise ValueError(f"the number of sizes in a {value.type} must be static")
    if op is not None and op.name == "stablehlo.reshape":
        return entries(op.operands[0])
    if (
        op is not None
        and op.name == "stablehlo.concatenate"
        and ir.IntegerAttr(op.attributes["dimension"]).value == 0
    ):
        return [entry for part in op.operands for entry in entries(part)]
    tensor = Tensor(value)
    flat = (
        [tensor]
        if not dims
        else [at(tensor.reshape(-1), 0, i) for i in range(math.prod(tensor.shape))]
    )
    return [as_size(entry) for entry in flat]


def as_size(x: Tensor) -> Tensor:
    """A 0-d integer, as a size."""
    size = from_value(x.astype(np.int32).value, ())
    size._is_weak = True
    return size


def sizes_for(result: Value, sizes: Sequence[Any]) -> list[Any]:
    """`sizes`, with the numbers that the type of `result` has in place of dynamic ones."""
    dims = dims_of(result.type) or [None] * len(sizes)
    return [d if isinstance(d, int) else size for d, size in zip(dims, sizes, strict=True)]


def clamped(start: Tensor, most: Any) -> Tensor:
    """As StableHLO keeps a slice inside its operand. Unsigned and 64-bit starts must not wrap."""
    if start.dtype.itemsize >= 4 and start.dtype != np.int32:
        start = start.maximum(0).minimum(2**31 - 1)
    return start.astype(np.int32).minimum(most).maximum(0)


def reshaped(x: Tensor, shape: Sequence[Any]) -> Tensor:
    """`x.reshape(shape)`, which at dynamic sizes is a gather: IREE has no `dynamic_reshape`."""
    if is_static((*x.shape, *shape)):
        return x.reshape(shape)
    if not x.ndim or any(same_size(size, 0) for size in (*x.shape, *shape)):
        return (full((), 0, x.dtype) if x.ndim else x).broadcast_to(shape)
    # In 64 bits, since there may be more entries than a size can count.
    number, where = full((), 0, np.int64), []
    for index, size in zip(indices(shape), shape, strict=True):
        number = number * size + index
    for size in x.shape[:0:-1]:
        divisor = as_tensor(size, np.int64).maximum(1)
        where.append(elementwise("remainder", number, divisor))
        number = elementwise("divide", number, divisor)
    return gather(x, [number, *where[::-1]]).broadcast_to(shape)
