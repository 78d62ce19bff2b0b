"""The forms of `while` that coremltools gets right."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from stablehlo_ext._bindings import ir, stablehlo
from stablehlo_ext.consumers.workaround import Workaround, WorkaroundPass
from stablehlo_ext.core.operations import blocks, terminator
from stablehlo_ext.ops.functions import inline_block
from stablehlo_ext.passes.tensor_rewrites import map_next_state, on_static_tensors
from stablehlo_ext.tensor.indexing import while_loop
from stablehlo_ext.tensor.tensor import Tensor, emit, full


def _opaque(x: Tensor) -> Tensor:
    """A copy of `x` through `gather_nd`, which coremltools neither folds nor removes."""
    row = [size] if (size := math.prod(x.shape)) > 1 else []
    numbers = stablehlo.GatherDimensionNumbers.get([1] * len(row), [0, 1], [], [], [0, 1], 1)
    how: Any = {"dimension_numbers": numbers, "slice_sizes": [1, 1, *row]}
    copy = emit(
        "gather", [1, *row], x.dtype, x.reshape(1, 1, *row), full([1, 2], 0, np.int32), **how
    )
    return copy.reshape(x.shape)


def _without_invariants(op: ir.Operation, *state: Tensor) -> list[Tensor] | None:
    """Reads each part of the state that is empty or never changes from outside."""
    body = blocks(op)[1]
    pairs = zip(body.arguments, terminator(body).operands, state, strict=True)
    changing = [i for i, (old, new, x) in enumerate(pairs) if old != new and 0 not in x.shape]
    if len(changing) == len(state):
        return None

    def merged(parts: tuple[Tensor, ...]) -> list[Tensor]:
        return list((dict(enumerate(state)) | dict(zip(changing, parts, strict=True))).values())

    def run(region: int, parts: tuple[Tensor, ...]) -> list[Tensor]:
        copy = op.clone(ip=False).operation
        results = inline_block(blocks(copy)[region], [x.value for x in merged(parts)])
        copy.erase()
        return list(map(Tensor, results))

    if not changing:
        return list(state)
    results = while_loop(
        lambda *parts: run(0, parts)[0],
        lambda *parts: [x for i, x in enumerate(run(1, parts)) if i in changing],
        *[state[i] for i in changing],
    )
    return merged(tuple(results))


def _hide_state(op: ir.Operation, *_: Tensor) -> None:
    """Makes the body return opaque copies. In place."""
    map_next_state(op, _opaque)


COREML_LOOPS = WorkaroundPass(
    "coreml-loops",
    "Takes the fixed parts out of each loop's state, and hides the rest from constant folding.",
    [
        Workaround(
            "invariant_state",
            "It fails if one value starts both a changing and a fixed part of a loop's state.",
            "while",
            on_static_tensors(_without_invariants),
            no_reproducer="With the next workaround, no known program still fails without it.",
        ),
        Workaround(
            "folded_state",
            "It takes a loop's state for a constant if the first iteration leaves it as it was, "
            "or if the body returns a value from outside.",
            "while",
            on_static_tensors(_hide_state),
        ),
    ],
)
