"""Contexts, and the ambient defaults that builders fall back on."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import ir
from stablehlo_ext.core import arguments
from stablehlo_ext.core.lifetime import module_state
from stablehlo_ext.core.locations import caller_location, unknown_location


def make_ir_context() -> ir.Context:
    """Returns a new context in which every dialect that StableHLO files use is loaded."""
    return make_context(with_sdy=True)


def make_context(*, with_sdy: bool) -> ir.Context:
    """Returns a new single-threaded context, with or without Shardy's `sdy` dialect."""
    context = ir.Context()
    # A thread pool for each context costs more time than it saves, and does not survive a fork.
    context.enable_multithreading(False)
    _bindings.load_dialects(context, with_sdy=with_sdy)
    return context


@contextlib.contextmanager
def module(name: str | None = None) -> Iterator[ir.Module]:
    """Makes an empty module, and enters its context, a location and its body.

    The context is the ambient one, or a new one when there is none.
    """
    context = given_or_new_context(None)
    with entered(context):
        created = ir.Module.create(resolve_location(None, context))
        if name is not None:
            symbol = ir.StringAttr.get(arguments.symbol_name(name, "name"))
            created.operation.attributes["sym_name"] = symbol
        module_state(created)
        with ir.InsertionPoint(created.body):
            yield created


def given_or_new_context(context: ir.Context | None) -> ir.Context:
    """Returns `context`, or else the ambient context, or else a new one."""
    if context is not None:
        return arguments.instance(context, _bindings.CONTEXT_CLASS, "context")
    return ir.Context.current or make_ir_context()


def resolve_context(argument: object = None) -> ir.Context:
    """The context of `argument` if that is a type, else the ambient one."""
    if isinstance(argument, ir.Type):
        return argument.context
    context: ir.Context | None = ir.Context.current
    if context is None:
        raise ValueError("there is no MLIR context: call this inside `with module():`")
    return context


def require_context(item: Any, context: ir.Context, name: str) -> None:
    """Raises a ValueError unless `item` belongs to `context`. Mixing contexts crashes MLIR."""
    if item.context is not context:
        raise ValueError(f"{name} belongs to another MLIR context")


def require_dialect(context: ir.Context, op_name: str = "stablehlo.custom_call") -> None:
    """Raises a ValueError unless `op_name` is registered. Using an unloaded dialect aborts."""
    if not context.is_registered_operation(op_name):
        dialect = op_name.partition(".")[0]
        if dialect == "stablehlo":
            _bindings.require_stablehlo()
        raise ValueError(f"this context lacks the {dialect} dialect: use make_ir_context()")


def resolve_location(loc: ir.Location | None, context: ir.Context) -> ir.Location:
    """Returns `loc`, or else a known ambient location, or else the user's Python line."""
    if loc is not None:
        require_context(arguments.instance(loc, ir.Location, "loc"), context, "loc")
        return loc
    ambient = ambient_location(context)
    return caller_location(context) if ambient == unknown_location(context) else ambient


def ambient_location(context: ir.Context) -> ir.Location:
    """Returns the ambient location if it belongs to `context`, or else the unknown location."""
    ambient = _bindings.current_location()
    if ambient is not None and ambient.context is context:
        return ambient
    return unknown_location(context)


def resolve_insertion_point(ip: ir.InsertionPoint | None) -> ir.InsertionPoint:
    """Returns `ip`, or else the ambient insertion point."""
    if ip is not None:
        return arguments.instance(ip, ir.InsertionPoint, "ip")
    try:
        ambient: ir.InsertionPoint = ir.InsertionPoint.current
        return ambient
    except ValueError:
        raise ValueError(
            "there is no insertion point: pass ip=, or build inside `with module():`"
        ) from None


def context_at(ip: ir.InsertionPoint | None) -> ir.Context:
    """Returns the context of `ip`, or of the ambient insertion point."""
    resolved = resolve_insertion_point(ip)  # An ambient one has entered its context too.
    context: ir.Context = ir.Context.current if ip is None else resolved.block.owner.context
    return context


def enclosing_op() -> ir.Operation:
    """The op whose block holds the ambient insertion point."""
    return resolve_insertion_point(None).block.owner.operation


@contextlib.contextmanager
def building(loc: ir.Location | None, ip: ir.InsertionPoint | None) -> Iterator[ir.Context]:
    """Makes a builder's `loc` and `ip` ambient, and yields their context."""
    context = context_at(ip)
    ip, loc = resolve_insertion_point(ip), resolve_location(loc, context)
    with context, loc, ip:
        yield context


@contextlib.contextmanager
def entered(context: ir.Context) -> Iterator[None]:
    """Enters `context` and a location, which the bindings need to verify a new type."""
    with context, ambient_location(context):
        yield


@contextlib.contextmanager
def unknown_dialects_allowed(context: ir.Context) -> Iterator[None]:
    """Lets `context` accept unregistered dialects inside the `with` block."""
    previous, context.allow_unregistered_dialects = context.allow_unregistered_dialects, True
    try:
        yield
    finally:
        context.allow_unregistered_dialects = previous
