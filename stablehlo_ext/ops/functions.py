"""Turning a Python function of values into a `func.func`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import Value, func, ir
from stablehlo_ext.core import arguments
from stablehlo_ext.core.context import (
    ambient_location,
    building,
    context_at,
    enclosing_op,
    require_dialect,
)
from stablehlo_ext.core.lifetime import keep_alive, record_of
from stablehlo_ext.core.operations import as_value, blocks, find_ops, nearest_module, terminator
from stablehlo_ext.core.places import unknown_location
from stablehlo_ext.core.rollback import undone_on_failure
from stablehlo_ext.ops.sizes import cast
from stablehlo_ext.ops.symbols import set_signature
from stablehlo_ext.ops.tensor import Tensor
from stablehlo_ext.types.avals import as_types


def function(
    name: str,
    arg_types: Iterable[Any],
    *,
    public: bool = True,
    loc: ir.Location | None = None,
    ip: ir.InsertionPoint | None = None,
) -> Callable[[Callable[..., Any]], func.FuncOp]:
    """A decorator that runs the body on the function's arguments, and gives the `func.FuncOp`.

    The body returns a value, an op, a sequence of them, or None. Inside another function, as in
    a JAX lowering rule, the new one goes to the end of the nearest module.
    """
    arguments.symbol_name(name, "name")
    visibility = None if arguments.boolean(public, "public") else "private"

    def build(body: Callable[..., Any]) -> func.FuncOp:
        if not callable(body):
            raise arguments.wrong_type("the function's body", "callable", body)
        # In the body, an ambient line of Python would stand in for each builder's own.
        inner = ambient_location(context_at(ip)) if loc is None else loc
        with building(loc, ip) as context:
            require_dialect(context, "func.func")
            inputs = as_types(arg_types, context, "arg_types")
            owner = enclosing_op()
            module = nearest_module(owner)
            if module is None:
                raise ValueError("ip is not inside a module, so a function has nowhere to go")
            if name in ir.SymbolTable(module):
                raise ValueError(f"name: the module already has a symbol @{name}")
            place = None if owner == module else ir.InsertionPoint(blocks(module)[0])
            created, entry = _bindings.add_function(name, inputs, visibility, place)
            record = record_of(module)
            with undone_on_failure(created.operation), ir.InsertionPoint(entry):
                with inner:
                    returned = body(*[keep_alive(value, record) for value in entry.arguments])
                results = returned_values(returned, context)
                func.ReturnOp(results)
            set_signature(created.operation, inputs, [value.type for value in results])
            if inner != created.location:
                _place_bare_ops(created.operation)
            return created

    return build


def _place_bare_ops(function: ir.Operation) -> None:
    """The bindings' own builders know no Python line, so their ops get the function's."""
    unknown, place = unknown_location(function.context), function.location
    for op in find_ops(function) if _bindings.CAN_MOVE_OP_LOCATIONS else ():
        if op.location == unknown:
            op.location = place


def returned_values(returned: Any, context: ir.Context) -> list[Value]:
    if returned is None:
        return []
    if isinstance(returned, (ir.Value, Tensor)):
        returned = [returned]
    elif isinstance(getattr(returned, "operation", None), ir.Operation):
        returned = returned.operation.results
    if hasattr(returned, "dtype"):  # An array would be taken apart.
        raise arguments.wrong_type("what the body returns", "values or Tensors", returned)
    items = arguments.sequence(returned, "what the body returns")
    return [as_value(item, f"returned value {i}", context) for i, item in enumerate(items)]


def unused_name(module: ir.Operation, stem: str) -> str:
    table, name, number = ir.SymbolTable(module), stem, len(blocks(module)[0].operations)
    while name in table:
        name, number = f"{stem}_{number}", number + 1
    return name


def inline(body: ir.Block, operands: Sequence[Value]) -> list[Value]:
    """Moves the ops of `body`, which is of no use afterwards, to the insertion point."""
    for argument, value in zip(body.arguments, operands, strict=True):
        argument.replace_all_uses_with(cast(value, argument.type))
    results = list(terminator(body).operands)
    terminator(body).erase()
    for op in list(body.operations):
        ir.InsertionPoint.current.insert(op.operation.detach_from_parent().operation)
    return results
