"""Slices a tensor into equal tiles, and joins them again."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stablehlo_ext.tensor.indexing import concatenate, slice_in_dim
from stablehlo_ext.tensor.tensor import Tensor, as_tensor, elementwise


def chunk(x: Tensor, axis: int, index: int, count: int) -> Tensor:
    """Returns slice number `index` of `count` equal slices of `x` along `axis`."""
    if count == 1:
        return x
    size = x.shape[axis]
    if isinstance(size, int):
        size //= count
    else:
        size = elementwise("divide", size, as_tensor(count, np.int32))
    return slice_in_dim(x, axis, index * size, size)


def tile_of(x: Tensor, position: Sequence[int], counts: Sequence[int]) -> Tensor:
    """Returns the tile at `position`, where dimension `i` of `x` has `counts[i]` tiles."""
    for axis, (index, count) in enumerate(zip(position, counts, strict=True)):
        x = chunk(x, axis, index, count)
    return x


def join_tiles(devices: NDArray[Any], held: Sequence[Tensor], axis: int = 0) -> Tensor:
    """Concatenates the tiles `held[d]`, laid out as the IDs `d` are in `devices`."""
    if not np.ndim(devices):
        return held[int(devices)]
    parts = [join_tiles(row, held, axis + 1) for row in devices]
    return parts[0] if len(parts) == 1 else concatenate(parts, axis)
