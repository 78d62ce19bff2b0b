"""What a subscript of a `Tensor` selects, as a start, a count and a step for each dimension."""

from __future__ import annotations

from typing import Any, NamedTuple

from stablehlo_ext.core import arguments
from stablehlo_ext.tensor.extents import MAX_EXTENT, larger, same_size, smaller


class Range(NamedTuple):
    """The elements selected in one dimension. With a negative step, `start` counts from the end."""

    start: Any
    size: Any
    step: int


def expand_ellipsis(key: Any, rank: int, type: object) -> list[Any]:
    """The items of a subscript, with a full slice for each dimension that it leaves out."""
    items = list(key) if isinstance(key, tuple) else [key]
    given = sum(item is not None and item is not ... for item in items)
    ellipses = [i for i, item in enumerate(items) if item is ...] or [len(items)]
    if given > rank or len(ellipses) > 1:
        raise IndexError(f"too many indices for {type}")
    items[ellipses[0] : ellipses[0] + 1] = [slice(None)] * (rank - given)
    return items


def index_range(index: Any, size: Any) -> Range:
    """The one element that an int or a 0-d `Tensor` selects. A `Tensor` is clamped."""
    if not isinstance(index, int):
        return Range((index < 0).where(index + size, index).minimum(size - 1).maximum(0), 1, 1)
    if isinstance(size, int) and not -size <= index < size:
        raise IndexError(f"index {index} is out of range for size {size}")
    return Range(index + size if index < 0 else index, 1, 1)


def slice_range(start: Any, stop: Any, step: Any, size: Any) -> Range:
    """The elements that `start:stop:step` selects. A bound is None, an int or a 0-d `Tensor`."""
    step = 1 if step is None else arguments.integer(step, "a slice's step")
    if not step:
        raise ValueError("a slice's step must not be 0")

    def position(bound: Any) -> Any:
        bound = bound if step > 0 else -1 - bound
        if not isinstance(bound, int):
            return (bound < 0).where((bound + size).maximum(0), bound.minimum(size))
        bound = bound if isinstance(size, int) else max(-MAX_EXTENT, min(bound, MAX_EXTENT))
        return larger(bound + size, 0) if bound < 0 else bound and smaller(bound, size)

    start = 0 if start is None else position(start)
    stop = size if stop is None else position(stop)
    span = stop if same_size(start, 0) else larger(stop - start, 0)
    return Range(start, span if abs(step) == 1 else (span + abs(step) - 1) // abs(step), step)
