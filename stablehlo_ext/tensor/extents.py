"""Arithmetic on the shapes of `Tensor`s, whose sizes are ints or 0-d `Tensor`s."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from stablehlo_ext._bindings import ir
from stablehlo_ext.core import arguments
from stablehlo_ext.types.dims import tensor_type
from stablehlo_ext.types.dtypes import dtype_to_ir_type

if TYPE_CHECKING:
    from stablehlo_ext.tensor.tensor import Tensor

# A dimension size. Two dynamic sizes are known to be equal when they are the same object.
Extent: TypeAlias = "int | Tensor"
Extents: TypeAlias = tuple[Any, ...]
Axes: TypeAlias = int | Iterable[int] | None

MAX_EXTENT = 2**31 - 1  # StableHLO's `get_dimension_size` returns an i32.


def is_static(sizes: Iterable[Extent]) -> bool:
    """Whether every size is an int."""
    return all(isinstance(size, int) for size in sizes)


def same_size(a: Any, b: Any) -> bool:
    """Whether two sizes are known to be equal."""
    return a is b or (is_static((a, b)) and a == b)


def sizes_differ(a: Any, b: Any) -> bool:
    """Whether two sizes are known to be different."""
    return is_static((a, b)) and a != b


def smaller(a: Any, b: Any) -> Any:
    """The minimum of two sizes, which is an int if both are."""
    if isinstance(a, int):
        return min(a, b) if isinstance(b, int) else b.minimum(a)
    return a if a is b else a.minimum(b)


def larger(a: Any, b: Any) -> Any:
    """The maximum of two sizes, which is an int if both are."""
    if isinstance(a, int):
        return max(a, b) if isinstance(b, int) else b.maximum(a)
    return a if a is b else a.maximum(b)


def broadcast_shapes(*shapes: Extents) -> Extents:
    """The shape that NumPy's broadcasting gives. A dynamic size may be 1 at run time."""

    def merged(a: Any, b: Any) -> Any:
        if same_size(a, b) or same_size(b, 1):
            return a
        if sizes_differ(a, b) and a != 1:
            shown = " and ".join(map(format_shape, shapes))
            raise ValueError(f"the shapes {shown} cannot be broadcast together")
        if isinstance(a, int) or isinstance(b, int):
            return b if same_size(a, 1) or isinstance(b, int) else a
        return (a == 1).where(b, a)

    rank = max(map(len, shapes))
    padded = [(1,) * (rank - len(shape)) + shape for shape in shapes]
    return tuple(functools.reduce(merged, sizes) for sizes in zip(*padded, strict=True))


def normalize_axes(axis: Axes, rank: int) -> list[int]:
    """The dimensions that `axis` names, counted from 0. None names them all."""
    given = range(rank) if axis is None else axis if isinstance(axis, Iterable) else [axis]
    return list(np.lib.array_utils.normalize_axis_tuple(arguments.integers(given, "axis"), rank))


def format_shape(shape: Iterable[Extent]) -> str:
    """A shape for an error message, such as `[2, ?]`."""
    return f"[{', '.join(str(size) if isinstance(size, int) else '?' for size in shape)}]"


def type_for(shape: Iterable[Extent], dtype: Any) -> ir.Type:
    """The tensor type of `shape` and `dtype`, with `?` for each dynamic size."""
    return tensor_type([s if isinstance(s, int) else None for s in shape], dtype_to_ir_type(dtype))
