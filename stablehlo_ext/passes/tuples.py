"""Tuples that are built and taken apart again."""

from __future__ import annotations

from stablehlo_ext._bindings import Value, defining_op, ir
from stablehlo_ext.passes.base import RewritePass
from stablehlo_ext.passes.editing import int_attr


def _element(op: ir.Operation) -> list[Value] | None:
    source = defining_op(op.operands[0])
    if source is None or source.name != "stablehlo.tuple":
        return None
    return [source.operands[int_attr(op, "index")]]


def _bypass(op: ir.Operation) -> None:
    """Gives the elements of a `tuple` straight to the users of its `get_tuple_element`s."""
    for user in [use.owner.operation for use in op.result.uses]:
        if user.name == "stablehlo.get_tuple_element":
            element = op.operands[int_attr(user, "index")]
            user.result.replace_all_uses_with(element)
            if (inner := defining_op(element)) is not None and inner.name == op.name:
                _bypass(inner)


FOLD_TUPLES = RewritePass(
    "fold-tuples",
    "Replaces each `get_tuple_element` of a `tuple` with that element.",
    {"stablehlo.get_tuple_element": _element, "stablehlo.tuple": _bypass},
)
