"""Indexing, sorting and loops for the library's own decompositions.

These functions trust their arguments. `functions.py` and `loops.py` check a user's arguments, and
then call them.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from stablehlo_ext._bindings import Value, defining_op, ir, stablehlo
from stablehlo_ext.attributes.literals import constant_integers
from stablehlo_ext.ops.shape_operands import cast
from stablehlo_ext.tensor.extents import Extent, broadcast_shapes, is_static, same_size, type_for
from stablehlo_ext.tensor.tensor import (
    Tensor,
    as_tensor,
    elementwise,
    emit,
    from_value,
    full,
    saturate_to_int32,
    shape_vector,
    sliced,
    weakly_typed,
)
from stablehlo_ext.types.dims import dims_of


def iota(shape: Sequence[Extent], axis: int) -> Tensor:
    """An int32 tensor in which each element is its own index along `axis`."""
    if is_static(shape):
        return emit("iota", shape, np.int32, iota_dimension=axis)
    return emit("dynamic_iota", shape, np.int32, shape_vector(shape), iota_dimension=axis)


def arange(size: Extent) -> Tensor:
    """The int32 vector `0, 1, ..., size - 1`."""
    return iota([size], 0)


def indices(shape: Sequence[Extent]) -> list[Tensor]:
    """For each dimension, the indices along it, in a tensor of size 1 along the others."""
    return [
        arange(size).broadcast_in_dim([size if j == i else 1 for j in range(len(shape))], [i])
        for i, size in enumerate(shape)
    ]


def concatenate(parts: Sequence[Tensor], axis: int) -> Tensor:
    """Joins `parts`, which have one dtype, along `axis`."""
    shape: list[Any] = list(parts[0].shape)
    shape[axis] = sum((part.shape[axis] for part in parts[1:]), shape[axis])
    return emit("concatenate", shape, parts[0].dtype, *parts, dimension=axis % len(shape))


def slice_in_dim(x: Tensor, axis: int, start: Extent, size: Extent) -> Tensor:
    """The `size` elements from `start` along `axis`, all of which must exist."""
    starts: list[Any] = [0] * x.ndim
    sizes = list(x.shape)
    starts[axis], sizes[axis] = start, size
    return x if same_size(size, x.shape[axis]) else sliced(x, starts, sizes)


def index_in_dim(x: Tensor, axis: int, index: Extent) -> Tensor:
    """The element at `index` along `axis`, which must exist. That dimension is removed."""
    return slice_in_dim(x, axis, index, 1).squeeze(axis)


def update_slice_in_dim(x: Tensor, axis: int, start: Extent, block: Tensor) -> Tensor:
    """Returns `x` with `block` written at `start` along `axis`, and broadcast along the others."""
    sizes = [block.shape[i] if i == axis % x.ndim else size for i, size in enumerate(x.shape)]
    starts = [as_tensor(start if i == axis % x.ndim else 0, np.int32) for i in range(x.ndim)]
    return emit("dynamic_update_slice", x.shape, x.dtype, x, block.broadcast_to(sizes), *starts)


def gather(x: Tensor, positions: Sequence[Any]) -> Tensor:
    """`x[positions]`, with an index tensor for each dimension. Indices are broadcast and clamped.

    This is the only form of `gather` that every consumer supports at dynamic sizes.
    """
    coordinates = [as_tensor(position, np.int32) for position in positions]
    if not coordinates:
        return x
    if any(same_size(size, 0) for size in x.shape):
        return full(broadcast_shapes(*[p.shape for p in coordinates]), 0, x.dtype)
    if x.ndim == 1 and not is_static((*x.shape, *coordinates[0].shape)):
        return gather(x[None], [0, *coordinates])  # IREE would mistake it for another op.
    shape, axes = broadcast_shapes(*[p.shape for p in coordinates]), list(range(x.ndim))
    vectors = concatenate([p[..., None].broadcast_to((*shape, 1)) for p in coordinates], -1)
    numbers = stablehlo.GatherDimensionNumbers.get([], axes, [], [], axes, len(shape))
    return emit(
        "gather", shape, x.dtype, x, vectors, dimension_numbers=numbers, slice_sizes=[1] * x.ndim
    )


def take_along(x: Tensor, positions: Tensor, axis: int) -> Tensor:
    """`numpy.take_along_axis`. The positions are broadcast against the other dimensions."""
    coordinates = indices(x.shape)
    coordinates[axis] = positions
    return gather(x, coordinates)


def take(x: Tensor, positions: Tensor, axis: int) -> Tensor:
    """`numpy.take`, for a vector of positions."""
    axis, [count] = axis % x.ndim, positions.shape
    if not is_static((*x.shape, count)) or 0 in x.shape:
        broadcast = positions.broadcast_in_dim(
            [count if i == axis else 1 for i in range(x.ndim)], [axis]
        )
        return take_along(x, broadcast, axis)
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
    """The index of the first largest element along the last dimension. A NaN counts as largest."""
    [size], is_top = x.shape[-1:], x == x.max(-1, keepdims=True)
    is_top = is_top | (x != x) if x.kind == "f" else is_top
    return is_top.where(arange(size), size - 1).min(-1)


def sort(operands: Sequence[Tensor], axis: int, fill: Callable[[ir.Region], None]) -> list[Tensor]:
    """Sorts `operands` together and stably along `axis`. `fill` builds the comparator's region."""
    types, values = [x.type for x in operands], [x.value for x in operands]
    op = stablehlo.SortOp(types, values, dimension=axis, is_stable=True)
    fill(op.comparator)
    return [from_value(result, operands[0].shape) for result in op.results]


def sort_with_indices(
    x: Tensor, axis: int, precedes: Callable[[Tensor, Tensor], Tensor]
) -> list[Tensor]:
    """Returns `x` stably sorted along `axis`, and the index that each element had."""
    operands = [x, iota(x.shape, axis)]

    def fill(region: ir.Region) -> None:
        block = region.blocks.append(*[type_for((), v.dtype) for v in operands for _ in range(2)])
        with ir.InsertionPoint(block):
            first, second = map(Tensor, list(block.arguments)[:2])
            stablehlo.return_([precedes(first, second).value])

    return sort(operands, axis, fill)


def argsort(x: Tensor) -> Tensor:
    """The indices that sort the last dimension, which must hold no NaN."""
    return sort_with_indices(x, x.ndim - 1, operator.lt)[1]


def while_loop(
    cond: Callable[..., Any], step: Callable[..., Iterable[Any]], *state: Tensor
) -> list[Tensor]:
    """`while cond(*state): state = step(*state)`. Each tensor keeps its dtype and shape."""
    types = [x.type for x in state]
    loop = stablehlo.WhileOp(types, [x.value for x in state])

    def tensors(values: Iterable[Value]) -> list[Tensor]:
        return [from_value(value, x.shape) for value, x in zip(values, state, strict=True)]

    with ir.InsertionPoint(block := loop.cond.blocks.append(*types)):
        stablehlo.return_([cond(*tensors(block.arguments)).value])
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


def elements_of(value: Value) -> list[Any]:
    """The elements of a small integer tensor in row-major order, as ints or as dynamic sizes."""
    dims, op = dims_of(value.type), defining_op(value)
    if (numbers := constant_integers(value)) is not None:
        return numbers
    if dims is None or not is_static(dims):  # type: ignore[arg-type]
        if op is not None and op.name == "stablehlo.convert":
            return elements_of(op.operands[0])
        raise ValueError(f"the number of sizes in a {value.type} must be static")
    if op is not None and op.name == "stablehlo.reshape":
        return elements_of(op.operands[0])
    if (
        op is not None
        and op.name == "stablehlo.concatenate"
        and ir.IntegerAttr(op.attributes["dimension"]).value == 0
    ):
        return [element for part in op.operands for element in elements_of(part)]
    tensor = Tensor(value)
    flat = (
        [tensor]
        if not dims
        else [index_in_dim(tensor.reshape(-1), 0, i) for i in range(math.prod(tensor.shape))]
    )
    return [weakly_typed(element.astype(np.int32)) for element in flat]


def sizes_for(result: Value, sizes: Sequence[Any]) -> list[Any]:
    """Returns `sizes`, using the static size from the type of `result` wherever it has one."""
    dims = dims_of(result.type) or [None] * len(sizes)
    return [d if isinstance(d, int) else size for d, size in zip(dims, sizes, strict=True)]


def clamped(start: Tensor, limit: Any) -> Tensor:
    """Clamps a slice's start to `0..limit`, as StableHLO does. A wide start does not wrap."""
    return saturate_to_int32(start).minimum(limit).maximum(0)


def reshaped(x: Tensor, shape: Sequence[Any]) -> Tensor:
    """`x.reshape(shape)`. At dynamic sizes it is a gather, since IREE has no `dynamic_reshape`."""
    if is_static((*x.shape, *shape)):
        return x.reshape(shape)
    if not x.ndim or any(same_size(size, 0) for size in (*x.shape, *shape)):
        return (full((), 0, x.dtype) if x.ndim else x).broadcast_to(shape)
    # In 64 bits, since there may be more elements than an int32 can count.
    number, coordinates = full((), 0, np.int64), []
    for index, size in zip(indices(shape), shape, strict=True):
        number = number * size + index
    for size in x.shape[:0:-1]:
        divisor = as_tensor(size, np.int64).maximum(1)
        coordinates.append(elementwise("remainder", number, divisor))
        number = elementwise("divide", number, divisor)
    return gather(x, [number, *coordinates[::-1]]).broadcast_to(shape)
