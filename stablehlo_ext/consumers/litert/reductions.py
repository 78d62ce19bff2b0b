"""The windows that LiteRT has, and NaN in its reductions."""

from __future__ import annotations

import numpy as np

from stablehlo_ext._bindings import ir
from stablehlo_ext.passes.decompose.reduce import plain_reduction
from stablehlo_ext.passes.editing import ints_attr
from stablehlo_ext.passes.precision import repeat_on
from stablehlo_ext.tensor.tensor import Tensor
from stablehlo_ext.types.dims import element_type, shape


def _windows(op: ir.Operation) -> list[tuple[int, int, int, int]]:
    """The extent, the stride and the padding of each dimension, or nothing if one is dilated."""
    rank = len(shape(op.operands[0]))
    if max([1, *ints_attr(op, "base_dilations"), *ints_attr(op, "window_dilations")]) > 1:
        return []
    extents, strides = (ints_attr(op, f"window_{n}", [1] * rank) for n in ("dimensions", "strides"))
    padding = ints_attr(op, "padding", [0, 0] * rank)
    return list(zip(extents, strides, padding[::2], padding[1::2], strict=True))


def is_max_pool(op: ir.Operation) -> bool:
    """Whether a `reduce_window` takes the maximum over patches of f32 images, with no gaps."""
    if plain_reduction(op) != "maximum" or str(element_type(op.result)) != "f32":
        return False
    windows = _windows(op)
    axes = {axis for axis, window in enumerate(windows) if window != (1, 1, 0, 0)}
    is_patch = len(windows) == 4 and bool(axes) and (axes <= {1, 2} or axes <= {2, 3})
    return is_patch and all(
        stride <= extent and 0 <= low < extent and 0 <= high < extent
        for extent, stride, low, high in windows
    )


def is_running_sum(op: ir.Operation) -> bool:
    """Whether a `reduce_window` is the cumulative sum along one dimension."""
    if plain_reduction(op) != "add" or str(element_type(op.result)) == "i1":
        return False
    pairs = zip(shape(op.operands[0]), _windows(op), strict=False)
    found = [(size, window) for size, window in pairs if window != (1, 1, 0, 0)]
    if len(found) != 1 or len(shape(op.result)) > 4:
        return False
    [(size, (extent, *rest))] = found
    return size == extent and rest == [1, extent - 1, 0]


def propagate_nan(op: ir.Operation, x: Tensor, *starts: Tensor) -> list[Tensor] | None:
    """Makes a maximum or a minimum NaN wherever one of its elements is."""
    if x.kind != "f" or plain_reduction(op) not in ("maximum", "minimum"):
        return None
    if op.name == "stablehlo.reduce":
        total = abs(x).sum(ints_attr(op, "dimensions"))  # Only a NaN makes this NaN.
        has_nan = total != total
    else:
        has_nan = repeat_on(op, (x != x).astype(x.dtype), *starts) > 0
    return [has_nan.where(np.nan, repeat_on(op, x, *starts))]
