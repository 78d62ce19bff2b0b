"""The counter-based generators of Salmon et al. (2011), laid out bit for bit as in XLA."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from stablehlo_ext.tensor.indexing import concatenate, indices
from stablehlo_ext.tensor.tensor import Tensor, as_tensor, emit, full
from stablehlo_ext.types.dtypes import element_info

_ROTATIONS = (13, 15, 26, 6), (17, 29, 16, 24)


def threefry(key0: Tensor, key1: Tensor, x: Tensor, y: Tensor) -> list[Tensor]:
    """Threefry-2x32, with 20 rounds."""
    keys = [key0, key1, key0 ^ key1 ^ 0x1BD11BDA]
    x, y = x + key0, y + key1
    for group in range(1, 6):
        for distance in _ROTATIONS[(group - 1) % 2]:
            x = x + y
            y = x ^ (y << distance | y >> 32 - distance)
        x, y = x + keys[group % 3], y + (keys[(group + 1) % 3] + group)
    return [x, y]


def _philox(key0: Tensor, key1: Tensor, *words: Tensor) -> Sequence[Tensor]:
    """Philox-4x32, with 10 rounds."""
    for _ in range(10):
        low0, high0 = _halves(words[0].astype(np.uint64) * 0xD2511F53)
        low1, high1 = _halves(words[2].astype(np.uint64) * 0xCD9E8D57)
        words = high1 ^ words[1] ^ key0, low1, high0 ^ words[3] ^ key1, low0
        key0, key1 = key0 + 0x9E3779B9, key1 + 0xBB67AE85
    return words


def _halves(x: Tensor) -> tuple[Tensor, Tensor]:
    """The low and the high 32 bits of a uint64."""
    return x.astype(np.uint32), (x >> 32).astype(np.uint32)


def _joined(low: Tensor, high: Tensor) -> Tensor:
    return low.astype(np.uint64) | high.astype(np.uint64) << 32


def _row_major(coordinates: Sequence[Tensor], sizes: Sequence[Any]) -> tuple[Tensor, Tensor]:
    """The row-major position of each element, and the number of elements."""
    number, count = full((), 0, np.uint64), full((), 1, np.uint64)
    for index, size in zip(coordinates, sizes, strict=True):
        wide = as_tensor(size, np.uint64)
        number, count = number * wide + index.astype(np.uint64), count * wide
    return number, count


def _threefry_pairs(shape: Sequence[Any]) -> tuple[Tensor, Tensor, Tensor]:
    """For 32-bit output: each element's block, its word in that block, and the number of blocks.

    Two neighbours share a block. They lie along the first dimension of even size, or else along the
    first largest dimension.
    """
    sizes = [as_tensor(size, np.int32) for size in shape]
    priorities = [(size & 1 == 0).where(2**31 - 1, size - 1) for size in sizes]
    index, halved, word = indices(shape), [], full((), 0, np.int32)
    for i, priority in enumerate(priorities):
        is_split = full((), True, np.bool_)
        for j, other in enumerate(priorities):
            is_split = is_split & (priority > other if j < i else priority >= other)
        shift = is_split.astype(np.int32)
        word, index[i] = word + (index[i] & shift), index[i] >> shift
        halved.append((sizes[i] >> shift) + (sizes[i] & shift))
    block, count = _row_major(index, halved)
    return block, word, count


def random_bits(algorithm: str, state: Tensor, shape: Sequence[Any], dtype: Any) -> list[Tensor]:
    """Returns the next state and the bits. Each element computes its own block, at any size."""
    [length], width = state.shape, element_info(dtype).bits
    if not isinstance(length, int) or length not in ((2,) if algorithm == "THREE_FRY" else (2, 3)):
        raise ValueError(f"{algorithm} has no state of type {state.type}")
    key, low, high = state[0], state[1], state[2 if length == 3 else 0]
    number, count = _row_major(indices(shape), shape)
    if algorithm == "THREE_FRY":
        block, word, blocks = (number, number, count) if width == 64 else _threefry_pairs(shape)
        first, second = threefry(*_halves(key), *_halves(low + block))
        bits = _joined(first, second) if width == 64 else (word == 0).where(first, second)
    else:
        shift = 1 if width == 64 else 2
        counter, blocks = low + (number >> shift), count + (2**shift - 1) >> shift
        a, b, c, d = _philox(*_halves(key), *_halves(counter), *_halves(high + (counter < low)))
        is_even = number & 1 == 0
        if width == 64:
            bits = is_even.where(_joined(a, b), _joined(c, d))
        else:
            bits = (number & 2 == 0).where(is_even.where(a, b), is_even.where(c, d))
    after = [key, low + blocks, high + (low + blocks < low)][:length]
    bits = bits.broadcast_to(shape).astype(f"uint{width}")
    if bits.dtype != dtype:
        bits = emit("bitcast_convert", shape, dtype, bits)
    return [concatenate([x[None] for x in after], 0), bits]
