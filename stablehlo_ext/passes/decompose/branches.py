"""`if` as `case`, and either as loops."""

from __future__ import annotations

import numpy as np

from stablehlo_ext._bindings import Value, ir, stablehlo
from stablehlo_ext.core.operations import blocks
from stablehlo_ext.ops.functions import inline_block
from stablehlo_ext.passes.base import RewritePass
from stablehlo_ext.passes.decompose.bodies import result_dtypes
from stablehlo_ext.passes.decompose.choices import Has, choosing, has_loops
from stablehlo_ext.passes.tensor_rewrites import is_dynamic_op
from stablehlo_ext.tensor.indexing import while_loop
from stablehlo_ext.tensor.tensor import Tensor, full


def _copy_of(op: ir.Operation, branch: int) -> list[Value]:
    """Copies the ops of one branch to the insertion point, and returns its results."""
    copy = op.clone(ip=False).operation
    results = inline_block(blocks(copy)[branch], [])
    copy.erase()
    return results


def _as_case(has: Has, op: ir.Operation, is_true: Tensor) -> list[Tensor] | None:
    case = stablehlo.CaseOp(list(op.results.types), (~is_true).astype(np.int32).value, 2)
    for i, region in enumerate(case.regions):
        with ir.InsertionPoint(region.blocks.append()):
            stablehlo.return_(_copy_of(op, i))
    if has(Tensor(case.results[0])):
        return list(map(Tensor, case.results))
    case.erase()
    return None


def _branch(has: Has, op: ir.Operation, choice: Tensor) -> list[Tensor] | None:
    """Each branch becomes a loop that runs once if it is taken, and otherwise not at all."""
    if not len(op.results):
        return None
    if op.name == "stablehlo.if":
        if (results := _as_case(has, op, choice)) is not None:
            return results
        taken = [choice, ~choice]
    else:
        last = len(op.regions) - 1
        taken = [*[choice == i for i in range(last)], (choice < 0) | (choice >= last)]
    if is_dynamic_op(op) or not has_loops(has):
        return None
    pairs = zip(op.results, result_dtypes(op), strict=True)
    results = [full(result.type.shape, 0, dtype) for result, dtype in pairs]
    for i, is_taken in enumerate(taken):
        _, *results = while_loop(
            lambda count, *_: count > 0,
            lambda count, *_, i=i: [count - 1, *_copy_of(op, i)],
            is_taken.astype(np.int32),
            *results,
        )
    return results


DECOMPOSE_BRANCHES = RewritePass(
    "decompose-branches",
    "Rewrites `if` as `case`, and either as loops that run at most once.",
    choosing({"case if": _branch}),
)
