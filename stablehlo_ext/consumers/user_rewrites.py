"""Running a user's rewrite, and checking what it has built."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from stablehlo_ext._bindings import Value, ir
from stablehlo_ext.core.context import enclosing_op
from stablehlo_ext.core.dataflow import captured_values
from stablehlo_ext.core.diagnostics import error_at, mlir_diagnostics, raise_on_errors, with_source
from stablehlo_ext.core.escaping import printable
from stablehlo_ext.core.operations import blocks, defined_values, find_ops, nearest_module
from stablehlo_ext.declarations.decomposition import can_replace
from stablehlo_ext.ops.functions import returned_values
from stablehlo_ext.ops.symbols import CALLERS, callee_names, symbol_of
from stablehlo_ext.passes.driver import name_of

UserRewrite: TypeAlias = Callable[[ir.Operation], Any]

# On an op that a rewrite made in place of one of the same name: that rewrite's label. Unlike the
# driver's own record, an attribute follows the op into new functions and into copies of a region.
MADE_BY = "stablehlo_ext.made_by"


def guarded(function: Callable[[ir.Operation], Any], label: str) -> Callable[[ir.Operation], Any]:
    """Wraps a user's function, so that what it raises is reported as an error at its op."""

    def call(op: ir.Operation) -> Any:
        try:
            return function(op)
        except Exception as error:
            cause = f"{label} raised {type(error).__name__}: {error}"
            raise error_at(op, "decompose", cause) from error

    return call


def run_rewrite(function: UserRewrite, label: str, op: ir.Operation) -> list[Value] | None:
    """Runs a user's rewrite, and checks that what it built can replace `op`."""
    marker = ir.StringAttr.get(label)
    if MADE_BY in op.attributes and op.attributes[MADE_BY] == marker:
        return None

    def values_of_rewrite(op: ir.Operation) -> list[Value] | None:
        returned = function(op)
        return None if returned is None else returned_values(returned, op.context)

    scratch, body = enclosing_op(), blocks(nearest_module(op) or op)[0]
    symbol_count = len(body.operations)
    values: list[Value] | None = guarded(values_of_rewrite, label)(op)
    try:
        name = name_of(op)
    except RuntimeError:
        raise error_at(scratch, "decompose", f"{label} must not erase its op") from None
    used = {*(values or ()), *captured_values(scratch)}
    if not used.isdisjoint(op.results):
        cause = "uses a result of the op that it replaces. To leave the op, return None"
        raise error_at(op, "decompose", f"{label} {cause}")
    if any(not used.isdisjoint(defined_values(inner)) for inner in find_ops(op)):
        raise error_at(op, "decompose", f"{label} uses a value from a region of its op")
    for made in blocks(scratch)[0].operations:  # Other rewrites rely on valid ops.
        raise_on_errors(with_source(mlir_diagnostics(made.operation), op))
    if values is None:
        return None
    _check_types(op, values, label)
    _check_calls(op, scratch, label)
    added = [body.operations[i].operation for i in range(symbol_count, len(body.operations))]
    for root in [scratch, *added]:
        for namesake in find_ops(root, {op.name}):
            if name_of(namesake) == name:
                namesake.attributes[MADE_BY] = marker
    return values


def _check_types(op: ir.Operation, values: Sequence[Value], label: str) -> None:
    wanted, found = list(op.results.types), [value.type for value in values]
    if len(found) != len(wanted) or not all(map(can_replace, found, wanted)):
        expected, got = (", ".join(map(str, types)) for types in (wanted, found))
        raise error_at(op, "decompose", f"{label} must return ({expected}), got ({got})")


def _check_calls(op: ir.Operation, scratch: ir.Operation, label: str) -> None:
    """Rejects a replacement that would make the function around `op` call itself."""
    function: Any = op
    while function is not None and function.name != "func.func":
        function = function.parent
    callees = {name for call in find_ops(scratch, CALLERS) for name in callee_names(call)}
    if function is not None and (name := symbol_of(function)) in callees:
        cause = f"calls @{printable(name)} from inside it. To leave the op there, return None"
        raise error_at(op, "decompose", f"{label} {cause}")
