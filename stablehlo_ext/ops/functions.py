"""Turning a Python function of values into a `func.func`."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import Any

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import Value, func, ir, parent_of
from stablehlo_ext.core import arguments
from stablehlo_ext.core.context import building, enclosing_op, require_dialect
from stablehlo_ext.core.lifetime import keep_alive, record_of
from stablehlo_ext.core.operations import as_value, blocks, find_ops, nearest_module
from stablehlo_ext.ops.symbols import set_signature, symbol_of
from stablehlo_ext.types.avals import as_types

_in_progress: ContextVar[tuple[ir.Operation | None, list[ir.Operation]] | None] = ContextVar(
    "in_progress", default=None
)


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
        with building(loc, ip) as context:
            require_dialect(context, "func.func")
            inputs = as_types(arg_types, context, "arg_types")
            owner = enclosing_op()
            module = nearest_module(owner)
            if module is None:
                raise ValueError("ip is not inside a module, so a function has nowhere to go")
            names = _symbol_names(module)
            if name in names and name in ir.SymbolTable(module):
                raise ValueError(f"name: the module already has a symbol @{name}")
            place = None if owner == module else ir.InsertionPoint(blocks(module)[0])
            created, entry = _bindings.add_function(name, inputs, visibility, place)
            names.add(name)
            record = record_of(module)
            with all_or_no_functions(module) as made, ir.InsertionPoint(entry):
                made.append(created.operation)
                returned = body(*[keep_alive(value, record) for value in entry.arguments])
                results = _returned_values(returned, context)
                func.ReturnOp(results)
            set_signature(created.operation, inputs, [value.type for value in results])
            keep_alive(created.operation, record)
            return created

    return build


def _returned_values(returned: Any, context: ir.Context) -> list[Value]:
    if returned is None:
        return []
    if isinstance(returned, ir.Value):
        returned = [returned]
    elif isinstance(getattr(returned, "operation", None), ir.Operation):
        returned = returned.operation.results
    items = arguments.sequence(returned, "what the body returns")
    return [as_value(item, f"returned value {i}", context) for i, item in enumerate(items)]


def _symbol_names(module: ir.Operation) -> set[str]:
    """Kept between calls where possible: a new symbol table for each function is quadratic."""
    record = record_of(module) if parent_of(module) is None else None
    if record is not None and record.symbol_names is not None:
        return record.symbol_names
    ops = (op.operation for op in blocks(module)[0].operations)
    names = {symbol_of(op) for op in ops if "sym_name" in op.attributes}
    if record is not None:
        record.symbol_names = names
    return names


def unused_name(module: ir.Operation, stem: str) -> str:
    names = _symbol_names(module)
    name, number = stem, len(names)
    while name in names:
        name, number = f"{stem}_{number}", number + 1
    return name


@contextlib.contextmanager
def all_or_no_functions(module: ir.Operation | None) -> Iterator[list[ir.Operation]]:
    """On failure, takes out each function added to `module` meanwhile, by nested builders too."""
    outer, made = _in_progress.get(), list[ir.Operation]()
    token = _in_progress.set((module, made))
    try:
        yield made
    except BaseException:
        for created in made:
            _retire(created)
        raise
    finally:
        _in_progress.reset(token)
    if outer is not None and outer[0] == module:
        outer[1].extend(made)


def _retire(function: ir.Operation) -> None:
    """Takes a function out of its module without freeing it: a traceback may hold its values."""
    ops, entry = find_ops(function), blocks(function)[0]
    own: set[Value] = {value for op in ops for value in op.results}
    own.update(value for op in ops for block in blocks(op) for value in block.arguments)
    for op in ops:
        for i, value in enumerate(op.operands):
            if value not in own:  # Captured from outside, where it must not keep a use.
                op.operands[i] = entry.add_argument(value.type, op.location)
    if (record := record_of(function)) is not None:
        record.retired.append(function)
        record.symbol_names = None
    function.detach_from_parent()
