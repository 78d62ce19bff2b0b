"""The public array functions, which have NumPy's or JAX's names and argument orders.

Each takes `Tensor`s, values, arrays and numbers, and emits ops at the ambient insertion point.
Each builds inside a transaction, so that a failure leaves the IR as it was.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from stablehlo_ext.attributes.casting import as_array
from stablehlo_ext.attributes.literals import constant_integers
from stablehlo_ext.core import arguments
from stablehlo_ext.core.rollback import transaction
from stablehlo_ext.ops.shape_operands import is_value
from stablehlo_ext.tensor import indexing
from stablehlo_ext.tensor.extents import (
    MAX_EXTENT,
    Extent,
    broadcast_shapes,
    format_shape,
    larger,
    same_size,
    sizes_differ,
    smaller,
)
from stablehlo_ext.tensor.intervals import Interval, hull
from stablehlo_ext.tensor.promotion import dtype_limits
from stablehlo_ext.tensor.tensor import (
    Tensor,
    as_extent,
    as_extents,
    as_operand,
    as_tensor,
    convert_checked,
    emit,
    interval_of,
    is_weak,
    promote,
    saturate_to_int32,
    weakly_typed,
)
from stablehlo_ext.types.dtypes import element_info


def asarray(a: Any, dtype: Any = None) -> Tensor:
    """Converts a value, an array or a number to a `Tensor`, of `dtype` if one is given.

    A constant or a dynamic size must fit `dtype`. Any other tensor is converted as by `astype`.
    """
    with transaction():
        return _strongly_typed(a, dtype, "a")


def full(shape: Any, fill_value: Any, dtype: Any = None) -> Tensor:
    """A tensor of `shape` that is filled with `fill_value`, whose dtype it has by default."""
    with transaction():
        is_one_size = isinstance(shape, (int, np.integer)) or is_value(shape)
        sizes = as_extents([shape] if is_one_size else shape)
        fill = _strongly_typed(fill_value, dtype, "fill_value")
        pairs = zip(fill.shape[::-1], sizes[::-1], strict=False)
        if fill.ndim > len(sizes) or any(sizes_differ(a, b) and a != 1 for a, b in pairs):
            raise ValueError(f"fill_value: cannot broadcast {fill.type} to {format_shape(sizes)}")
        return fill.broadcast_to(sizes)


def _strongly_typed(item: Any, dtype: Any, name: str) -> Tensor:
    """Converts `item` to `dtype`. By default a size is an int32, whether static or dynamic."""
    if dtype is None and type(item) is int and hull(item).fits(np.int32):
        dtype = np.int32
    tensor = convert_checked(item, dtype, name)
    return tensor.astype(tensor.dtype)


def arange(start: Any, stop: Any = None, step: int = 1, dtype: Any = None) -> Tensor:
    """The vector of the integers in `range(start, stop, step)`, or in `range(start)`.

    The bounds may be dynamic, and `step` is an int. `dtype` is int32 by default, or int64 if a
    bound is a tensor with a wider range than int32. It must hold every element.
    """
    with transaction():
        given = {"stop": start} if stop is None else {"start": start, "stop": stop}
        bounds = [as_integer(bound, name) for name, bound in given.items()]
        if not (step := arguments.integer(step, "step")):
            raise ValueError("step must not be 0")
        if dtype is None:
            is_narrow = all(is_weak(b) or interval_of(b).fits(np.int32) for b in bounds)
            dtype = np.int32 if is_narrow else np.int64
        first, last = [0, *bounds][-2:]
        count = _range_length(first, last, step)
        elements = _range_interval(interval_of(first), interval_of(last), step)
        if isinstance(first, int) and isinstance(count, int):
            elements = hull(first, first + (count - 1) * step) if count else hull(0)
        info = element_info(dtype)
        if info.kind in "biu" and not elements.fits(dtype):
            raise ValueError(
                f"dtype: the elements may run from {elements.low} to {elements.high}, "
                f"which does not fit {info.dtype}"
            )
        result = indexing.arange(count)
        if not (same_size(first, 0) and step == 1):
            is_narrow = hull(*elements, step, *interval_of(first)).fits(np.int32)
            wide = np.int32 if is_narrow else np.int64
            result = result.astype(wide) * step + as_tensor(first, wide)
        return result.astype(dtype)


def _range_length(start: Any, stop: Any, step: int) -> Any:
    if isinstance(start, int) and isinstance(stop, int):
        length = max(-((start - stop) // step), 0)
        if length > MAX_EXTENT:
            raise ValueError(f"stop: a range can have at most {MAX_EXTENT} elements, got {length}")
        return length
    if same_size(start, 0) and step == 1:
        size = as_extent(stop, "stop")  # If it is a size already, the result shares it.
        return size if interval_of(size).low >= 0 else size.maximum(0)
    span = as_tensor(stop, np.int64) - as_tensor(start, np.int64)
    return weakly_typed(saturate_to_int32((-(-span // step)).maximum(0)))


def _range_interval(start: Interval, stop: Interval, step: int) -> Interval:
    """An interval that holds the elements of any range whose bounds lie in `start` and `stop`."""
    reach = step * (MAX_EXTENT - 1)
    if step > 0:
        return hull(start.low, max(start.low, min(stop.high - 1, start.high + reach)))
    return hull(start.high, min(start.high, max(stop.low + 1, start.low + reach)))


def as_integer(item: Any, name: str) -> Any:
    """Checks a scalar integer, and returns an int or a 0-d `Tensor` whose values fit int64."""
    if not is_value(item):
        return arguments.integer(item, name)
    x = as_tensor(item, name=name)
    if x.ndim or x.kind not in "iu":
        raise TypeError(f"{name} must be an integer or a 0-d integer tensor, got {x.type}")
    return x.minimum(arguments.INT64_MAX).astype(np.int64) if x.dtype == np.uint64 else x


def min_dim(d1: Any, d2: Any) -> Any:
    """The smaller of two sizes. It is an int if both are, and otherwise a 0-d `Tensor`."""
    with transaction():
        return smaller(_as_size(d1, "d1"), _as_size(d2, "d2"))


def max_dim(d1: Any, d2: Any) -> Any:
    """The larger of two sizes. It is an int if both are, and otherwise a 0-d `Tensor`."""
    with transaction():
        return larger(_as_size(d1, "d1"), _as_size(d2, "d2"))


def _as_size(item: Any, name: str) -> Any:
    size = as_integer(item, name)
    if is_weak(size):
        return size
    interval = interval_of(size)
    return weakly_typed(size.astype(np.int32 if interval.fits(np.int32) else np.int64), interval)


def concatenate(arrays: Iterable[Any], axis: int | None = 0) -> Tensor:
    """Joins `arrays` along `axis`, in their common dtype. With `axis=None` they are flattened."""
    with transaction():
        items = enumerate(arguments.sequence(arrays, "arrays"))
        parts = [_along(item, f"arrays[{i}]", axis) for i, item in items]
        if not parts:
            raise ValueError("arrays must not be empty")
        tensors, dimension = [x for x, _ in parts], parts[0][1]
        for i, x in enumerate(tensors):
            _require_same_shape(x, f"arrays[{i}]", tensors[0], "arrays[0]", dimension)
        return indexing.concatenate(promote(*tensors), dimension)


def gather(operand: Any, indices: Sequence[Any], *, fill_value: Any = None) -> Tensor:
    """NumPy's `operand[i, j, ...]`, where `indices` holds an integer tensor for each dimension.

    The indices are broadcast together. See `take` for negative and out-of-range indices.
    """
    with transaction():
        x, items = as_tensor(operand, name="operand"), arguments.sequence(indices, "indices")
        if len(items) != x.ndim:
            raise ValueError(
                f"indices must have one item for each dimension of {x.type}, got {len(items)}"
            )
        checked = [
            _normalize_indices(item, f"indices[{i}]", x.shape[i], fill_value)
            for i, item in enumerate(items)
        ]
        _require_broadcastable("indices", *[index.shape for index, _ in checked])
        result = indexing.gather(x, [index for index, _ in checked])
        return _filled(result, [in_range for _, in_range in checked], fill_value)


def take(a: Any, indices: Any, axis: int | None = None, *, fill_value: Any = None) -> Tensor:
    """The elements of `a` at `indices` along `axis`. With `axis=None`, `a` is flattened.

    A negative index counts from the end. An index that is out of range gives `fill_value`. As in
    JAX, that is by default NaN, the least signed integer, the greatest unsigned one, or True.
    Without a `fill_value`, an index that is already known to be out of range is an IndexError.
    """
    with transaction():
        x, axis = _along(a, "a", axis)
        index, in_range = _normalize_indices(indices, "indices", x.shape[axis], fill_value)
        before, after = x.shape[:axis], x.shape[axis + 1 :]
        trailing = (..., *[None] * len(after))
        if index.ndim == 1:
            result = indexing.take(x, index, axis)
        else:
            others = indexing.indices([*before, *[1] * index.ndim, *after])
            others[axis : axis + index.ndim] = [index[trailing]]
            result = indexing.gather(x, others)
        return _filled(result, [None if in_range is None else in_range[trailing]], fill_value)


def take_along_axis(
    arr: Any, indices: Any, axis: int | None = -1, *, fill_value: Any = None
) -> Tensor:
    """From each 1-d slice of `arr` along `axis`, the elements at that slice of `indices`.

    The two have the same rank, and are broadcast along the other dimensions. See `take` for
    negative and out-of-range indices.
    """
    with transaction():
        x, axis = _along(arr, "arr", axis)
        index, in_range = _normalize_indices(indices, "indices", x.shape[axis], fill_value)
        if index.ndim != x.ndim:
            raise ValueError(f"indices must have rank {x.ndim}, as arr has, got rank {index.ndim}")
        batch = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
        _require_broadcastable("arr and indices", batch, index.shape)
        return _filled(indexing.take_along(x, index, axis), [in_range], fill_value)


def _normalize_indices(
    indices: Any, name: str, size: Extent, fill_value: Any
) -> tuple[Tensor, Tensor | None]:
    """Returns int32 indices counted from 0, and which are in range, or None if all are."""
    if is_value(indices):
        index = as_tensor(indices, name=name)
        numbers = constant_integers(index.value) if index.kind in "iu" else None
    else:
        array = as_array(indices, None, name)
        index = as_tensor(array if array.size else array.astype(np.int32))  # `[]` is a float array.
        numbers = [int(array.min()), int(array.max())] if array.size and index.kind in "iu" else []
    if index.kind not in "iu":
        raise TypeError(f"{name} must be integers, got {index.type}")
    index = saturate_to_int32(index)
    is_checked = False
    if numbers is not None and isinstance(size, int):
        outside = [number for number in numbers if not -size <= number < size]
        if outside and fill_value is None:
            raise IndexError(f"{name}: index {outside[0]} is out of range for size {size}")
        is_checked = not outside
    if numbers is None or min(numbers, default=0) < 0:
        index = (index < 0).where(index + size, index)
    return index, None if is_checked else (index >= 0) & (index < size)


def _filled(result: Tensor, masks: Sequence[Tensor | None], fill_value: Any) -> Tensor:
    """Returns `result` with `fill_value` wherever one of the masks is false."""
    if fill_value is None:
        with np.errstate(invalid="ignore"):
            has_nan = result.kind in "fc" and np.isnan(np.array(np.nan).astype(result.dtype))
        default = np.nan if has_nan else dtype_limits(result.dtype)[result.kind in "bu"]
        fill_value = as_array(default, result.dtype)
    result, fill = promote(result, as_operand(fill_value, "fill_value"))
    if fill.ndim:
        raise ValueError(f"fill_value must be a scalar, got {fill.type}")
    for mask in masks:
        if mask is not None:
            result = mask.broadcast_to(result.shape).where(result, fill)
    return result


def dynamic_slice_in_dim(operand: Any, start_index: Any, slice_size: Any, axis: int = 0) -> Tensor:
    """The `slice_size` elements from `start_index` along `axis`. Both may be dynamic.

    A negative start counts from the end. As in JAX, the start is clamped so that the slice lies
    inside `operand`. A start that is already known to need clamping is an IndexError.
    """
    with transaction():
        x = as_tensor(operand, name="operand")
        axis, size = _axis(axis, x, "operand"), as_extent(slice_size, "slice_size", minimum=0)
        start = _slice_start(start_index, size, x.shape[axis], "slice_size")
        return indexing.slice_in_dim(x, axis, start, size)


def dynamic_index_in_dim(operand: Any, index: Any, axis: int = 0, keepdims: bool = True) -> Tensor:
    """The element at `index` along `axis`, which stays as a dimension of size 1 with `keepdims`.

    As in `operand[index]`, a negative index counts from the end, and a dynamic one is clamped.
    """
    with transaction():
        x = as_tensor(operand, name="operand")
        axis = _axis(axis, x, "operand")
        start = _slice_start(index, 1, x.shape[axis], "one element", "index")
        result = indexing.slice_in_dim(x, axis, start, 1)
        return result if arguments.boolean(keepdims, "keepdims") else result.squeeze(axis)


def dynamic_update_slice_in_dim(operand: Any, update: Any, start_index: Any, axis: int) -> Tensor:
    """A copy of `operand` with `update` written at `start_index` along `axis`.

    The two must have the same size in every other dimension, and the result has their common
    dtype. The start is treated as in `dynamic_slice_in_dim`.
    """
    with transaction():
        x, block = promote(as_tensor(operand, name="operand"), as_tensor(update, name="update"))
        axis = _axis(axis, x, "operand")
        _require_same_shape(block, "update", x, "operand", axis)
        start = _slice_start(start_index, block.shape[axis], x.shape[axis], "update")
        shape = (*x.shape[:axis], block.shape[axis], *x.shape[axis + 1 :])
        if not all(map(same_size, shape, block.shape)):
            # `select` does not broadcast, so it fails to specialize if the sizes turn out unequal.
            block = emit("select", shape, x.dtype, full(shape, True), block, block)
        return indexing.update_slice_in_dim(x, axis, start, block)


def _slice_start(
    start: Any, length: Extent, size: Extent, length_name: str, name: str = "start_index"
) -> Any:
    """The start of a slice of `length` elements, counted from 0 and clamped to fit `size`."""
    start = as_extent(start, name)
    if isinstance(length, int) and isinstance(size, int):
        if length > size:
            raise ValueError(f"{length_name} does not fit: it needs size {length}, got {size}")
        if isinstance(start, int) and not 0 <= start + size * (start < 0) <= size - length:
            raise IndexError(
                f"{name} {start} is out of range for a slice of {length} in size {size}"
            )
    if not isinstance(start, int):
        start = (start < 0).where(start + size, start)
    elif start < 0:
        start += size
    return larger(smaller(start, size - length), 0)


def argmax(a: Any, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
    """The int32 index of the first largest element along `axis`, or in the flattened tensor.

    As in NumPy, a NaN counts as the largest.
    """
    with transaction():
        given = as_tensor(a, name="a")
        x, dimension = _along(given, "a", axis)
        _require_order(x)
        if same_size(x.shape[dimension], 0):
            raise ValueError(f"a must not be empty along axis, got {given.type}")
        others = [i for i in range(x.ndim) if i != dimension]
        result = indexing.argmax(x.transpose([*others, dimension]))
        if not arguments.boolean(keepdims, "keepdims"):
            return result
        shape = [size if i in others else 1 for i, size in enumerate(given.shape)]
        return result.broadcast_in_dim(shape, others)


def argsort(a: Any, axis: int | None = -1, *, descending: bool = False) -> Tensor:
    """The int32 indices that stably sort `a` along `axis`, or the flattened tensor.

    As in NumPy, a NaN counts as the largest, and -0.0 is equal to 0.0.
    """

    def precedes(first: Tensor, second: Tensor) -> Tensor:
        low, high = (second, first) if descending else (first, second)
        return (low < high) | ((high != high) & (low == low)) if low.kind == "f" else low < high

    descending = arguments.boolean(descending, "descending")
    with transaction():
        x, axis = _along(a, "a", axis)
        _require_order(x)
        return indexing.sort_with_indices(x, axis, precedes)[1]


def _along(item: Any, name: str, axis: int | None) -> tuple[Tensor, int]:
    """Returns a tensor and its dimension `axis`. For None, it flattens the tensor."""
    x = as_tensor(item, name=name)
    if axis is not None:
        return x, _axis(axis, x, name)
    return x if x.ndim == 1 else indexing.reshaped(x, [math.prod(x.shape)]), 0


def _axis(axis: Any, x: Tensor, name: str) -> int:
    number = arguments.integer(axis, "axis")
    if not -x.ndim <= number < x.ndim:
        raise np.exceptions.AxisError(f"axis {number} is out of range for {name}, a {x.type}")
    return number % x.ndim


def _require_order(x: Tensor) -> None:
    if x.kind == "c":
        raise TypeError(f"a must be real, because complex numbers have no order, got {x.type}")


def _require_same_shape(x: Tensor, name: str, like: Tensor, like_name: str, axis: int) -> None:
    pairs = enumerate(zip(x.shape, like.shape, strict=False))
    if x.ndim != like.ndim or any(sizes_differ(*pair) for i, pair in pairs if i != axis):
        raise ValueError(
            f"{name} must have the shape of {like_name} except along axis {axis}, "
            f"got {format_shape(x.shape)} and {format_shape(like.shape)}"
        )


def _require_broadcastable(name: str, *shapes: Sequence[Extent]) -> None:
    static = [tuple(size if isinstance(size, int) else 1 for size in shape) for shape in shapes]
    try:
        broadcast_shapes((), *static)
    except ValueError:
        shown = " and ".join(map(format_shape, shapes))
        raise ValueError(f"{name}: the shapes {shown} cannot be broadcast together") from None
