"""Reading an op's attributes, and the small edits that many rewrites make."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence

from stablehlo_ext._bindings import Value, defining_op, ir, stablehlo
from stablehlo_ext.attributes.literals import named_attribute, to_numpy
from stablehlo_ext.core.operations import defined_values
from stablehlo_ext.ops.symbols import set_signature, signature_of


def ints_attr(op: ir.Operation, name: str, default: Sequence[int] = ()) -> list[int]:
    """The integers of an array or dense attribute, flattened."""
    attribute = named_attribute(op, name)
    return list(default) if attribute is None else list(to_numpy(attribute).ravel().tolist())


def retype(result: Value, type: ir.Type, back: str = "stablehlo.convert") -> None:
    """Gives an op's result another type. Its users get the old one, through the op `back`."""
    old, op = result.type, ir.OpResult(result).owner.operation
    if type != old:
        result.set_type(type)
        after = ir.InsertionPoint.after(op)
        restored = ir.Operation.create(back, [old], [result], loc=op.location, ip=after)
        result.replace_all_uses_except(restored.result, restored)


def remove_attributes(op: ir.Operation, names: Iterable[str]) -> None:
    for name in names:
        if name in op.attributes:
            del op.attributes[name]


def change_types(ops: Iterable[ir.Operation], changed: Callable[[ir.Type], ir.Type]) -> None:
    """Gives every value that `ops` define, and every signature, its `changed` type."""
    changed = functools.cache(changed)
    for op in ops:
        for value in defined_values(op):
            value.set_type(changed(value.type))
        if op.name == "func.func":
            signature = signature_of(op)
            set_signature(
                op, *(list(map(changed, side)) for side in (signature.inputs, signature.results))
            )


def recreate_as(op: ir.Operation, name: str, /, **attributes: ir.Attribute) -> list[Value]:
    """Creates an op `name` with the operands and result types of `op`, and returns its results."""
    return list(ir.Operation.create(name, op.results.types, list(op.operands), attributes).results)


def int_attr(op: ir.Operation, name: str) -> int:
    return int(ir.IntegerAttr(op.attributes[name]).value)


def direction_of(compare: ir.Operation) -> str:
    """The direction of a `compare`, as the `operator` module spells it."""
    attribute = compare.attributes["comparison_direction"]
    return str(stablehlo.ComparisonDirectionAttr(attribute).value).lower()


def made_by(value: Value, name: str) -> ir.Operation | None:
    """The op that defines `value`, if it is called `name`."""
    op = defining_op(value)
    return op if op is not None and op.name == name else None
