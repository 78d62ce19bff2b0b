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
from stablehlo_ext.core.lifetime import keep_alive, owner_state
from stablehlo_ext.core.locations import unknown_location
from stablehlo_ext.core.operations import as_value, blocks, find_ops, nearest_module, terminator
from stablehlo_ext.core.rollback import undone_on_failure
from stablehlo_ext.ops.shape_operands import cast
from stablehlo_ext.ops.symbols import set_signature
from stablehlo_ext.types.avals import as_types


def function(
    name: str,
    arg_types: Iterable[Any],
    *,
    public: bool = True,
    loc: ir.Location | None = None,
    ip: ir.InsertionPoint | None = None,
) -> Callable[[Callable[..., Any]], func.FuncOp]:
    """A decorator that runs the body on the function's arguments, and returns the `func.FuncOp`.

    The body returns a value, an op, a sequence of them, or None. Inside another function, as in
    a JAX lowering rule, the new one goes to the end of the nearest module.
    """
    arguments.symbol_name(name, "name")
    visibility = None if arguments.boolean(public, "public") else "private"

    def build(body: Callable[..., Any]) -> func.FuncOp:
        if not callable(body):
            raise arguments.wrong_type("the function's body", "callable", body)
        # The body must not inherit the decorator's line, or no builder would use its own.
        inner = ambient_location(context_at(ip)) if loc is None else loc
        with building(loc, ip) as context:
            require_dialect(context, "func.func")
            inputs = as_types(arg_types, context, "arg_types")
            owner = enclosing_op()
            module = nearest_module(owner)
            if module is None:
                raise ValueError("ip is not inside a module, so no function can be added")
            if name in ir.SymbolTable(module):
                raise ValueError(f"name: the module already has a symbol @{name}")
            module_end = None if owner == module else ir.InsertionPoint(blocks(module)[0])
            created, entry = _bindings.add_function(name, inputs, visibility, module_end)
            state = owner_state(module)
            with undone_on_failure(created.operation), ir.InsertionPoint(entry):
                with inner:
                    returned = body(*[keep_alive(value, state) for value in entry.arguments])
                results = returned_values(returned, context)
                func.ReturnOp(results)
            set_signature(created.operation, inputs, [value.type for value in results])
            if inner != created.location:
                _fill_unknown_locations(created.operation)
            return created

    return build


def _fill_unknown_locations(function: ir.Operation) -> None:
    """Gives the function's location to ops that have none, as those of the bindings' builders."""
    unknown = unknown_location(function.context)
    for op in find_ops(function) if _bindings.CAN_MOVE_OP_LOCATIONS else ():
        if op.location == unknown:
            op.location = function.location


def returned_values(returned: Any, context: ir.Context) -> list[Value]:
    """Converts what a Python body returns (a value, an op, a sequence or None) to values."""
    if returned is None:
        return []
    if isinstance(getattr(returned, "_ir_value", returned), ir.Value):
        returned = [returned]
    elif isinstance(getattr(returned, "operation", None), ir.Operation):
        returned = returned.operation.results
    if hasattr(returned, "dtype"):  # An array would be split into its rows.
        raise arguments.wrong_type("the returned object", "values or Tensors", returned)
    items = arguments.sequence(returned, "the returned object")
    return [as_value(item, f"returned value {i}", context) for i, item in enumerate(items)]


def unused_name(module: ir.Operation, stem: str) -> str:
    """Returns `stem`, with a number appended if `module` already has such a symbol."""
    table, name, number = ir.SymbolTable(module), stem, len(blocks(module)[0].operations)
    while name in table:
        name, number = f"{stem}_{number}", number + 1
    return name


def inline_block(body: ir.Block, operands: Sequence[Value]) -> list[Value]:
    """Moves the ops of `body` to the insertion point, and returns the values that it returned.

    `operands` replace the block's arguments, and are converted where their types differ. `body` is
    left empty, so pass a clone's block to keep the original.
    """
    for argument, value in zip(body.arguments, operands, strict=True):
        argument.replace_all_uses_with(cast(value, argument.type))
    results = list(terminator(body).operands)
    terminator(body).erase()
    for op in list(body.operations):
        ir.InsertionPoint.current.insert(op.operation.detach_from_parent().operation)
    return results
