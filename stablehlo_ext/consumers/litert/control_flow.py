"""Loops and branches, as the calls to functions that LiteRT's converter can write out."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from stablehlo_ext._bindings import Value, func, ir, stablehlo
from stablehlo_ext.consumers.workaround import Workaround, WorkaroundPass
from stablehlo_ext.core.dataflow import captured_values, clone
from stablehlo_ext.core.operations import blocks, nearest_module, terminator
from stablehlo_ext.ops.functions import function, unused_name
from stablehlo_ext.ops.symbols import signature_of
from stablehlo_ext.passes.constants import CONSTANT
from stablehlo_ext.passes.decompose.bodies import result_dtypes
from stablehlo_ext.passes.editing import made_by
from stablehlo_ext.passes.tensor_rewrites import map_next_state, on_tensors
from stablehlo_ext.tensor.indexing import for_loop
from stablehlo_ext.tensor.tensor import Tensor, full

_NO_INLINE = "no_inline"


def _copy_of(block: ir.Block, mapping: dict[Value, Value]) -> list[Value]:
    """Copies the ops of `block` to the insertion point, and returns what the copy yields."""
    for op in list(block.operations)[:-1]:
        clone(op.operation, mapping)
    return [mapping.get(value, value) for value in terminator(block).operands]


def _branches_as_loops(op: ir.Operation, choice: Tensor) -> list[Tensor]:
    """Makes each branch a loop, which runs once if it is taken and otherwise not at all."""
    branches = blocks(op)
    if op.name == "stablehlo.if":
        taken = [choice, ~choice]
    else:
        last = len(branches) - 1
        taken = [*[choice == i for i in range(last)], (choice < 0) | (choice >= last)]
    pairs = zip(op.results, result_dtypes(op), strict=True)
    results = [full(result.type.shape, 0, dtype) for result, dtype in pairs]
    for branch, is_taken in zip(branches, taken, strict=True):
        count = is_taken.astype(np.int32)
        results = for_loop(0, count, lambda *_, b=branch: _copy_of(b, {}), *results)
    return results


def _copy_state(op: ir.Operation, *_: Tensor) -> None:
    """Copies each new part of the state, by an op that the converter does not fold. In place."""
    if not _is_outlined(op):
        map_next_state(op, _copied)


def _copied(x: Tensor) -> Tensor:
    return _copied(x.astype(np.int32)) > 0 if x.kind == "b" else x.maximum(x)


def _is_outlined(loop: ir.Operation) -> bool:
    return all(_NO_INLINE in block.operations[0].attributes for block in blocks(loop))


def _outline(op: ir.Operation, *_: Tensor) -> list[Tensor] | None:
    """Makes each region one call. What a region reads from outside joins the state."""
    if _is_outlined(op):
        return None
    captured = captured_values(op)
    constants = {v: source for v in captured if (source := made_by(v, CONSTANT)) is not None}
    carried = [value for value in captured if value not in constants]
    state = [*op.operands, *carried]
    types = [value.type for value in state]

    def copy(block: ir.Block, is_body: bool) -> Callable[..., Sequence[Value]]:
        def build(*arguments: Value) -> list[Value]:
            mapping = dict(zip([*block.arguments, *carried], arguments, strict=True))
            for constant in constants.values():
                clone(constant, mapping)
            return [*_copy_of(block, mapping), *arguments[len(op.operands) :] * is_body]

        return build

    loop = stablehlo.WhileOp(types, state)
    for region, block, stem in zip(loop.regions, blocks(op), ("cond", "body"), strict=True):
        name = unused_name(nearest_module(op) or op, f"while_{stem}")
        callee = function(name, types, public=False)(copy(block, stem == "body"))
        with ir.InsertionPoint(entry := region.blocks.append(*types)):
            call = func.CallOp(signature_of(callee.operation).results, name, list(entry.arguments))
            call.attributes[_NO_INLINE] = callee.attributes[_NO_INLINE] = ir.UnitAttr.get()
            stablehlo.return_(list(call.results))
    return list(map(Tensor, list(loop.results)[: len(op.results)]))


LITERT_CONTROL_FLOW = WorkaroundPass(
    "litert-control-flow",
    "Makes each branch a loop, and each region of a loop a call.",
    [
        Workaround(
            "nested_branch",
            "It mixes up the values that a nested branch reads from outside.",
            "case if",
            on_tensors(_branches_as_loops),
        ),
        Workaround(
            "swapped_state",
            "It overwrites the state of a loop while it still copies from it.",
            "while",
            on_tensors(_copy_state),
        ),
        Workaround(
            "loop_regions",
            "It cannot write a loop unless each region is one call.",
            "while",
            on_tensors(_outline),
        ),
    ],
)
