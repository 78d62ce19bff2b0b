"""Finding operations, and taking them as arguments."""

from __future__ import annotations

from collections.abc import Container
from typing import Any, TypeAlias

from stablehlo_ext._bindings import (
    Value,
    attribute_names,
    context_of_value,
    ir,
    module_being_lowered,
    parent_of,
)
from stablehlo_ext.core import arguments
from stablehlo_ext.core.lifetime import remember

CUSTOM_CALL = "stablehlo.custom_call"

Op: TypeAlias = ir.Operation | ir.OpView
Root: TypeAlias = ir.Module | ir.Operation | ir.OpView
ValueLike: TypeAlias = "Value | ir.Operation | ir.OpView"


def as_operation(op: object, name: str) -> ir.Operation:
    """The operation of an op, an op view, a module or an adaptor."""
    if isinstance(op, ir.Module):
        remember(op)
    operation = getattr(op, "operation", None)
    if not isinstance(operation, ir.Operation):
        raise arguments.wrong_type(name, "an operation or a module", op)
    return operation


def as_value(value: object, name: str, context: ir.Context | None = None) -> Value:
    """A value, that of a `Tensor`, or the only result of an op."""
    value = getattr(value, "_ir_value", value)
    if not isinstance(value, ir.Value):
        operation = getattr(value, "operation", None)
        if not isinstance(operation, ir.Operation):
            raise arguments.wrong_type(name, "a value, or an op with one result", value)
        if len(operation.results) != 1:
            raise ValueError(f"{name} is an op with {len(operation.results)} results, not one")
        value = operation.result
    if context is not None and context_of_value(value) is not context:
        raise ValueError(f"{name} belongs to another MLIR context")
    return value


def as_values(values: Any, name: str, context: ir.Context | None = None) -> list[Value]:
    items = arguments.sequence(values, name)
    for i, item in enumerate(items):
        if not (isinstance(item, ir.Value) and context_of_value(item) is context):
            items[i] = as_value(item, f"{name}[{i}]", context)
    return items


def target_of(call: ir.Operation) -> str:
    """A custom call's target, or nothing where the op is malformed."""
    try:
        name: Any = call.attributes["call_target_name"]
    except KeyError:
        return ""
    return str(name.value_bytes.decode(errors="surrogateescape"))


def key_of(op: ir.Operation) -> str:
    """What an op goes by: `@target` if it is a custom call, and otherwise its name."""
    return name if (name := op.name) != CUSTOM_CALL else f"@{target_of(op)}"


def find_ops(root: ir.Operation, names: Container[str] | None = None) -> list[ir.Operation]:
    """The ops with one of `names` (or all) at and below `root`, inner ones first."""
    found: list[ir.Operation] = []
    advance = ir.WalkResult.ADVANCE

    # Only collects: the bindings turn whatever a callback raises into a RuntimeError.
    def collect(op: ir.Operation) -> ir.WalkResult:
        if names is None or op.name in names:
            found.append(op)
        return advance

    try:
        root.walk(collect)
    except RuntimeError as error:
        if "KeyboardInterrupt" in str(error):
            raise KeyboardInterrupt from None
        raise
    return found


def blocks(op: Op) -> list[ir.Block]:
    return [block for region in op.regions for block in region.blocks]


def defined_values(op: ir.Operation) -> list[Value]:
    """An op's results, and the arguments of its blocks."""
    inner = [a for block in blocks(op) for a in block.arguments] if len(op.regions) else []
    return [*op.results, *inner]


def is_unused(op: ir.Operation) -> bool:
    return not any(True for result in op.results for _ in result.uses)


def terminator(block: ir.Block) -> ir.Operation:
    return block.operations[len(block.operations) - 1].operation


def nearest_module(op: ir.Operation) -> ir.Operation | None:
    """`op` if it is a module, else the closest module around it."""
    while op.name != "builtin.module":
        parent = parent_of(op)
        if parent is None:
            return module_being_lowered(op.context)
        op = parent
    return op


def copy_module(module: ir.Module) -> ir.Module:
    """A copy in the same context, which shares the original's constants."""
    copy = ir.Module.create(module.operation.location)
    clone = module.operation.clone(ip=False)
    for name in attribute_names(module.operation):
        copy.operation.attributes[name] = module.operation.attributes[name]
    for op in list(clone.regions[0].blocks[0].operations):
        copy.body.append(op)
    remember(copy).origin = remember(module).origin
    return copy
