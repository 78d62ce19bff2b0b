"""Inlining calls. MLIR's own pass cannot, because jaxlib's `func` dialect lacks its hooks."""

from __future__ import annotations

from stablehlo_ext._bindings import ir
from stablehlo_ext.core.operations import blocks, find_ops
from stablehlo_ext.ops.functions import inline_block
from stablehlo_ext.ops.symbols import CALLERS, Symbols, callee_names, is_public


def inline_calls(module: ir.Module) -> None:
    """Inlines calls in place, unless the callee is recursive, multi-block or is `no_inline`."""
    # Start at the public functions, so that nothing is inlined into one that ends up unused.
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
        pending += find_ops(copy, CALLERS)
        with call.location, ir.InsertionPoint(call):
            values = inline_block(blocks(copy)[0], list(call.operands))
        for result, value in zip(call.results, values, strict=True):
            result.replace_all_uses_with(value)
        copy.erase()
        call.erase()


def _can_inline(call: ir.Operation, callee: ir.Operation, symbols: Symbols) -> bool:
    is_refused = "no_inline" in call.attributes or "no_inline" in callee.attributes
    return not is_refused and len(blocks(callee)) == 1 and not symbols.is_recursive(callee)
