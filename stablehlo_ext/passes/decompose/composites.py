"""Composites as calls to their decompositions."""

from __future__ import annotations

from stablehlo_ext._bindings import Value, ir
from stablehlo_ext.passes.base import RewritePass
from stablehlo_ext.passes.driver import COMPOSITE
from stablehlo_ext.passes.editing import recreate_as


def composite_to_call(op: ir.Operation) -> list[Value]:
    return recreate_as(op, "func.call", callee=op.attributes["decomposition"])


DECOMPOSE_COMPOSITES = RewritePass(
    "decompose-composites",
    "Replaces each composite with a call to its decomposition.",
    {COMPOSITE: composite_to_call},
)
