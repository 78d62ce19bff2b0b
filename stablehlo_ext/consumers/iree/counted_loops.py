"""Recognizing the loops that IREE compiles as a `for`, which it treats apart from the others."""

from __future__ import annotations

from stablehlo_ext._bindings import Value, defining_op, ir, stablehlo
from stablehlo_ext.attributes.literals import constant_size
from stablehlo_ext.core.operations import blocks, terminator
from stablehlo_ext.types.dims import element_type


def _made_by(name: str, value: Value) -> ir.Operation | None:
    op = defining_op(value)
    return op if op is not None and op.name == f"stablehlo.{name}" else None


def _bounds(loop: ir.Operation) -> tuple[Value, int] | None:
    """`a` and `b`, if the loop is `for (i = a; i < b; i += 1)` and `b` is a constant."""
    cond, body = blocks(loop)
    compare = _made_by("compare", terminator(cond).operands[0])
    if compare is None or compare.operands[0] not in list(cond.arguments):
        return None
    i, stop = list(cond.arguments).index(compare.operands[0]), constant_size(compare.operands[1])
    direction = stablehlo.ComparisonDirectionAttr(compare.attributes["comparison_direction"])
    add = _made_by("add", terminator(body).operands[i])
    counts = add and add.operands[0] == body.arguments[i] and constant_size(add.operands[1]) == 1
    return (
        (loop.operands[i], stop)
        if counts and direction.value == "LT" and stop is not None
        else None
    )


def is_counted(loop: ir.Operation) -> bool:
    """Whether IREE is sure to make a `for` of the loop, as it does of a static `scan`."""
    bounds = _bounds(loop)
    return bounds is not None and getattr(element_type(bounds[0]), "is_signless", False)


def trip_count(loop: ir.Operation) -> int | None:
    """How often the loop runs, if it counts from one constant to another."""
    if (bounds := _bounds(loop)) is None or (start := constant_size(bounds[0])) is None:
        return None
    return bounds[1] - start
