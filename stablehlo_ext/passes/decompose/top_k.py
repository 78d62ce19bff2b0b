"""Every form of top-k, as a stable sort and a slice."""

from __future__ import annotations

import numpy as np

from stablehlo_ext._bindings import Value, ir
from stablehlo_ext.attributes.literals import named_attribute
from stablehlo_ext.attributes.values import from_attribute, options_of
from stablehlo_ext.declarations.registry import by_target
from stablehlo_ext.dynamic.approx_top_k import DynamicApproxTopKOpAdaptor
from stablehlo_ext.dynamic.sorting import exact_top_k, malformed
from stablehlo_ext.dynamic.top_k import DynamicTopKOpAdaptor
from stablehlo_ext.kernels.top_k import SORTABLE, ApproxTopK, TopK
from stablehlo_ext.passes.base import RewritePass
from stablehlo_ext.passes.decompose.custom_calls import decompositions
from stablehlo_ext.passes.driver import Rewrites, composite_key


def _setting(op: ir.Operation, key: str, default: int | None = None) -> int:
    """Reads an op's attribute, or the entry of a call's config or a composite's attributes."""
    is_op = op.name in ("chlo.top_k", "mhlo.topk")
    found = named_attribute(op, key) if is_op else options_of(op).get(key)
    value = default if found is None else from_attribute(found)
    if not isinstance(value, (int, np.integer)):
        raise malformed(op, f"an integer named {key}")
    return int(value)


def decompose_top_k(op: ir.Operation) -> list[Value]:
    """Rewrites a top-k whose `k` is an attribute."""
    if len(op.results) != 2 or not len(op.operands) or not SORTABLE.accepts(op.operands[0].type):
        raise malformed(op, f"two results, and an operand that is a {SORTABLE}")
    return exact_top_k(op, _setting(op, "k"), largest=bool(_setting(op, "largest", 1)))


TOP_K_CALLS = DynamicTopKOpAdaptor, DynamicApproxTopKOpAdaptor, TopK, ApproxTopK
TOP_K: Rewrites = {
    **decompositions(by_target(TOP_K_CALLS)),
    **dict.fromkeys(["@mhlo.topk", "chlo.top_k", composite_key("chlo.top_k")], decompose_top_k),
}
DECOMPOSE_TOP_K = RewritePass(
    "decompose-top-k",
    "Rewrites exact and approximate top-k as a stable sort and a slice.",
    TOP_K,
    is_recursive=True,
)
