"""Inlining, for which the bindings' `func` dialect lacks MLIR's hooks."""

from __future__ import annotations

from stablehlo_ext._bindings import ir
from stablehlo_ext.core.operations import blocks, find_ops, terminator
from stablehlo_ext.ops.symbols import CALLERS, Symbols, callee_names, is_public


def inline_calls(module: ir.Module) -> None:
    """Inlines each call, unless its callee is recursive, has several blocks or is `no_inline`."""
    # From the public functions down, so that nothing is copied into a function that is then unused.
    symbols, functions = Symbols(), find_ops(module.operation, {"func.func"})
    roots = [function for function in functions if is_public(function)]
    seen = set(roots)
    pending = [call for function in roots for call in find_ops(function, CALLERS)]
    while pending:
        call = pending.pop()
        callees = [f for name in callee_names(call) if (f := symbols.lookup(call, name))]
        if not (call.name == "func.call" and callees and _can_inline(call, callees[0], symbols)):
            pending += [op for f in callees if f not in seen for op in find_ops(f, CALLERS)]
            seen.update(callees)
            continue
        [callee] = callees
        copy = callee.clone(ip=False).operation
        [body] = blocks(copy)
        pending += find_ops(copy, CALLERS)
        for argument, value in zip(body.arguments, call.operands, strict=True):
            argument.replace_all_uses_with(value)
        for result, value in zip(call.results, terminator(body).operands, strict=True):
            result.replace_all_uses_with(value)
        for op in list(body.operations)[:-1]:
            op.move_before(call)
        copy.erase()
        call.erase()


def _can_inline(call: ir.Operation, callee: ir.Operation, symbols: Symbols) -> bool:
    is_refused = "no_inline" in call.attributes or "no_inline" in callee.attributes
    return not is_refused and len(blocks(callee)) == 1 and not symbols.is_recursive(callee)
