"""Recognizing the loops that IREE compiles as a `for`, which it treats apart from the others."""

from __future__ import annotations

from stablehlo_ext._bindings import Value, ir
from stablehlo_ext.attributes.literals import constant_size
from stablehlo_ext.core.operations import blocks, terminator
from stablehlo_ext.passes.editing import direction_of, made_by
from stablehlo_ext.types.dims import element_type


def _bounds(loop: ir.Operation) -> tuple[Value, int] | None:
    """`a` and `b`, if the loop is `for (i = a; i < b; i += 1)` and `b` is a constant."""
    cond, body = blocks(loop)
    compare = made_by(terminator(cond).operands[0], "stablehlo.compare")
    if compare is None or compare.operands[0] not in list(cond.arguments):
        return None
    i, stop = list(cond.arguments).index(compare.operands[0]), constant_size(compare.operands[1])
    add = made_by(terminator(body).operands[i], "stablehlo.add")
    counts = add and add.operands[0] == body.arguments[i] and constant_size(add.operands[1]) == 1
    return (
        (loop.operands[i], stop)
        if counts and direction_of(compare) == "lt" and stop is not None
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
