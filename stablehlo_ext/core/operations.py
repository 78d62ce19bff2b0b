"""Finding operations, and checking arguments that are operations or values."""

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
from stablehlo_ext.core.lifetime import module_state

CUSTOM_CALL = "stablehlo.custom_call"

Op: TypeAlias = ir.Operation | ir.OpView
Root: TypeAlias = ir.Module | ir.Operation | ir.OpView
ValueLike: TypeAlias = "Value | ir.Operation | ir.OpView"


def as_operation(op: object, name: str) -> ir.Operation:
    """Returns the `ir.Operation` of an op, an op view, a module or an adaptor."""
    if isinstance(op, ir.Module):
        module_state(op)
    operation = getattr(op, "operation", None)
    if not isinstance(operation, ir.Operation):
        raise arguments.wrong_type(name, "an operation or a module", op)
    return operation


def as_value(value: object, name: str, context: ir.Context | None = None) -> Value:
    """Converts a value, a `Tensor` or an op with one result to an `ir.Value`."""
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
    """Converts each item of a sequence with `as_value`."""
    items = arguments.sequence(values, name)
    for i, item in enumerate(items):
        if not (isinstance(item, ir.Value) and context_of_value(item) is context):
            items[i] = as_value(item, f"{name}[{i}]", context)
    return items


def target_of(call: ir.Operation) -> str:
    """Returns the target of a custom call, or "" if the attribute is missing."""
    try:
        name: Any = call.attributes["call_target_name"]
    except KeyError:
        return ""
    return str(name.value_bytes.decode(errors="surrogateescape"))


def key_of(op: ir.Operation) -> str:
    """Returns `@target` for a custom call, and the op's name for any other op."""
    return name if (name := op.name) != CUSTOM_CALL else f"@{target_of(op)}"


def find_ops(root: ir.Operation, names: Container[str] | None = None) -> list[ir.Operation]:
    """Returns `root` and the ops inside it in post-order, or only those with one of `names`."""
    found: list[ir.Operation] = []
    advance = ir.WalkResult.ADVANCE

    # The callback only collects, because the bindings turn its exceptions into RuntimeErrors.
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
    """Returns the blocks of all the regions of `op`."""
    return [block for region in op.regions for block in region.blocks]


def defined_values(op: ir.Operation) -> list[Value]:
    """An op's results, and the arguments of its blocks."""
    inner = [a for block in blocks(op) for a in block.arguments] if len(op.regions) else []
    return [*op.results, *inner]


def is_unused(op: ir.Operation) -> bool:
    """Whether no result of `op` has a use."""
    return not any(True for result in op.results for _ in result.uses)


def terminator(block: ir.Block) -> ir.Operation:
    return block.operations[len(block.operations) - 1].operation


def nearest_module(op: ir.Operation) -> ir.Operation | None:
    """Returns `op` if it is a module, and otherwise the closest module that encloses it."""
    while op.name != "builtin.module":
        parent = parent_of(op)
        if parent is None:
            return module_being_lowered(op.context)
        op = parent
    return op


def copy_module(module: ir.Module) -> ir.Module:
    """Returns a copy of `module` in the same context. The data of constants is shared."""
    copy = ir.Module.create(module.operation.location)
    clone = module.operation.clone(ip=False)
    for name in attribute_names(module.operation):
        copy.operation.attributes[name] = module.operation.attributes[name]
    for op in list(clone.regions[0].blocks[0].operations):
        copy.body.append(op)
    module_state(copy).origin = module_state(module).origin
    return copy
