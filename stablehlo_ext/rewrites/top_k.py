"""Every spelling of top-k."""

from __future__ import annotations

import numpy as np

from stablehlo_ext._bindings import Value, ir, stablehlo
from stablehlo_ext.attributes.literals import named_attribute
from stablehlo_ext.attributes.values import attributes_of, from_attribute, options_of
from stablehlo_ext.core.operations import CUSTOM_CALL
from stablehlo_ext.dynamic.approx_top_k import DynamicApproxTopKOpAdaptor
from stablehlo_ext.dynamic.sorting import approximate_top_k, exact_top_k, malformed
from stablehlo_ext.dynamic.top_k import DynamicTopKOpAdaptor
from stablehlo_ext.ops.adaptor import CustomCallAdaptor
from stablehlo_ext.ops.kinds import BOOL, FLOAT, INTEGER, TensorOf
from stablehlo_ext.ops.sizes import cast
from stablehlo_ext.ops.symbols import Symbols
from stablehlo_ext.ops.tuples import leaf_types
from stablehlo_ext.rewrites.driver import Rewrites
from stablehlo_ext.types.dims import dims_of, shape

_SORTABLE = TensorOf(BOOL | INTEGER | FLOAT, min_rank=1)


def _setting(op: ir.Operation, key: str, default: int | None = None) -> int:
    found = (
        named_attribute(op, key)
        if op.name in ("chlo.top_k", "mhlo.topk")
        else options_of(op).get(key)
    )
    value = default if found is None else from_attribute(found)
    if not isinstance(value, (int, np.integer)):
        raise malformed(op, f"an integer named {key}")
    return int(value)


def _exact(op: ir.Operation) -> list[Value] | None:
    if op.name == "stablehlo.composite" and from_attribute(op.attributes["name"]) != "chlo.top_k":
        return None
    if len(op.results) != 2 or not len(op.operands) or not _SORTABLE.accepts(op.operands[0].type):
        raise malformed(op, f"two results, and an operand that is a {_SORTABLE}")
    return exact_top_k(op, _setting(op, "k"), largest=bool(_setting(op, "largest", 1)))


def _xlas_own(op: ir.Operation) -> list[Value]:
    """`@TopK`, whose k is in its result's type. It gives two results, or a tuple of them."""
    types = [leaf for type in op.results.types for leaf in leaf_types(type)]
    if (
        len(types) != 2
        or len(op.operands) != 1
        or not all(_SORTABLE.accepts(type) for type in (*types, op.operands[0].type))
    ):
        raise malformed(op, f"one operand and two results, each a {_SORTABLE}")
    if not isinstance(k := (dims_of(types[0]) or [None])[-1], int):
        raise malformed(op, "results whose last size is static")
    pair = ir.Operation.create(CUSTOM_CALL, types, list(op.operands), attributes_of(op))
    results = [cast(value, type) for value, type in zip(exact_top_k(pair, k), types, strict=True)]
    pair.erase()
    return results if len(op.results) == 2 else [stablehlo.tuple(results)]


def _approximate(op: ir.Operation) -> list[Value]:
    call, count, axis = CustomCallAdaptor(op), len(op.results), _setting(op, "reduction_dim")
    names = call.called_computations
    comparator = Symbols().lookup(op, names[0]) if len(names) == 1 else None
    if comparator is None or not count or len(call.operands) != 2 * count:
        raise malformed(op, "one comparator, N inputs, N initial values and N results")
    tensors = [*call.operands[:count], *call.results]
    if not all(_SORTABLE.accepts(v.type) and 0 <= axis < len(shape(v)) for v in tensors):
        raise malformed(op, f"inputs and results that are a {_SORTABLE}, with a reduction_dim")
    k = _setting(op, "top_k") if _setting(op, "aggregate_to_topk", 1) else None
    return approximate_top_k(op, comparator, axis, k, call.result_shapes)


TOP_K: Rewrites = {
    "@stablehlo.dynamic_top_k": lambda op: DynamicTopKOpAdaptor(op).decompose(),
    "@stablehlo.dynamic_approx_top_k": lambda op: DynamicApproxTopKOpAdaptor(op).decompose(),
    "@ApproxTopK": _approximate,
    "@TopK": _xlas_own,
    **dict.fromkeys(["@mhlo.topk", "chlo.top_k", "stablehlo.composite"], _exact),
}
