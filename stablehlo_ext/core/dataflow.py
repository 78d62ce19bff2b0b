"""Following values to their definitions, and copying ops with other operands."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

from stablehlo_ext._bindings import Value, defining_op, ir
from stablehlo_ext.core.operations import defined_values, find_ops


def captured_values(op: ir.Operation) -> list[Value]:
    """The values that the regions of `op` use and that are defined outside it, each once."""
    if not len(op.regions):
        return []
    ops = find_ops(op)  # The last one is `op` itself.
    defined = {value for inner in ops for value in defined_values(inner)}
    used = dict.fromkeys(value for inner in ops[:-1] for value in inner.operands)
    return [value for value in used if value not in defined]


def backward_slice(
    values: Iterable[Value],
    stop: Callable[[ir.Operation], bool] = lambda op: False,
    *,
    sources: Mapping[Value, Iterable[Value]] | None = None,
) -> set[Value]:
    """`values` and all the values that they are computed from, including captured ones.

    The search ends at block arguments, and at the results of an op for which `stop` is true.
    `sources` gives further edges to follow, such as from a callee's argument to a call's operand.
    """
    pending, reached = list(values), set[Value]()
    while pending:
        if (value := pending.pop()) not in reached:
            reached.add(value)
            pending += sources.get(value, ()) if sources else ()
            if (op := defining_op(value)) is not None and not stop(op):
                pending += [*op.operands, *captured_values(op)]
    return reached


def remap_operands(op: ir.Operation, mapping: Mapping[Value, Value]) -> None:
    """Replaces the operands of `op`, and of the ops inside it, that `mapping` has. In place."""
    for inner in find_ops(op) if len(op.regions) else [op]:
        for i, value in enumerate(inner.operands):
            if value in mapping:
                inner.operands[i] = mapping[value]


def clone(op: ir.Operation, mapping: dict[Value, Value]) -> ir.Operation:
    """Copies `op` to the insertion point, with operands and captured values mapped by `mapping`.

    As MLIR's `clone` does, it adds the results to `mapping`, so that ops can be copied in sequence.
    """
    copy: ir.Operation = op.clone().operation
    remap_operands(copy, mapping)
    mapping.update(zip(op.results, copy.results, strict=True))
    return copy
