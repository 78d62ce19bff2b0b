"""Conditionals whose branch is known."""

from __future__ import annotations

from stablehlo_ext._bindings import Value, defining_op, ir
from stablehlo_ext.attributes.literals import constant_size
from stablehlo_ext.core.operations import blocks, terminator
from stablehlo_ext.passes.base import RewritePass


def taken_branch(case: ir.Operation) -> list[Value] | None:
    """Inlines the branch that a constant index takes. The others may call foreign kernels."""
    selector = case.operands[0]
    if (source := defining_op(selector)) is not None and source.name == "stablehlo.convert":
        selector = source.operands[0]
    if (index := constant_size(selector)) is None or abs(index) >= 2**31:
        return None
    branches = blocks(case)
    taken = branches[index if 0 <= index < len(branches) else -1]
    for op in list(taken.operations)[:-1]:
        ir.InsertionPoint.current.block.append(op)
    return list(terminator(taken).operands)


FOLD_BRANCHES = RewritePass(
    "fold-branches",
    "Replaces each `case` on a constant with the branch that it takes.",
    {"stablehlo.case": taken_branch},
)
