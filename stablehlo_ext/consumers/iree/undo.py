"""Removing IREE's copies and barriers, through which the refiner cannot see sizes."""

from __future__ import annotations

from stablehlo_ext.consumers.iree.opaque_ops import FUSION_BARRIER, OWN_BUFFER
from stablehlo_ext.passes.base import RewritePass
from stablehlo_ext.passes.driver import Rewrite


def _if_marked(marker: str, count: int | None = None) -> Rewrite:
    return lambda op: list(op.operands)[:count] if marker in op.attributes else None


DROP_IREE_WORKAROUNDS = RewritePass(
    "drop-iree-workarounds",
    "Removes the copies and barriers that were added for IREE.",
    {
        "func.call": _if_marked(OWN_BUFFER, 1),
        "stablehlo.optimization_barrier": _if_marked(FUSION_BARRIER),
    },
)
