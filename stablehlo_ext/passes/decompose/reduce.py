"""`reduce` with several operands, any body or any initial value, at static sizes."""

from __future__ import annotations

import math

import numpy as np

from stablehlo_ext._bindings import ir
from stablehlo_ext.passes.base import RewritePass
from stablehlo_ext.passes.decompose.bodies import (
    ASSOCIATIVE,
    apply_body,
    combiner_of,
    identity_of,
    result_dtypes,
)
from stablehlo_ext.passes.decompose.choices import Has, choosing, splat_of
from stablehlo_ext.passes.editing import ints_attr
from stablehlo_ext.tensor.extents import is_static
from stablehlo_ext.tensor.indexing import concatenate
from stablehlo_ext.tensor.tensor import Tensor, elementwise, full, reduce
from stablehlo_ext.types.dims import element_type
from stablehlo_ext.types.dtypes import element_info

# On the integers 0 and 1, what each op on booleans amounts to.
_ON_ZERO_AND_ONE = dict.fromkeys(["add", "or", "maximum"], "maximum") | dict.fromkeys(
    ["multiply", "and", "minimum"], "minimum"
)


def plain_reduction(op: ir.Operation) -> str | None:
    """The one op, such as `add`, with which a `reduce` or `reduce_window` combines one operand.

    It is None unless the initial value is that op's identity, and the result has the same dtype.
    """
    name = combiner_of(op)
    if name not in ASSOCIATIVE or (start := splat_of(op.operands[1])) is None:
        return None
    if element_type(op.result) != element_type(op.operands[0]):
        return None
    return name if start == identity_of(name, *result_dtypes(op)) else None


def _from_identity(name: str, x: Tensor, axes: list[int]) -> Tensor:
    start = full((), identity_of(name, x.dtype), x.dtype)
    return reduce([x], [start], axes, lambda a, b: [elementwise(name, a, b)])[0]


def _by_halves(op: ir.Operation, inputs: list[Tensor], axes: list[int]) -> list[Tensor]:
    """Combines neighbours until one is left, so that the elements keep their order."""
    shape = inputs[0].shape
    kept = [i for i in range(len(shape)) if i not in axes]
    count, size = (math.prod(shape[i] for i in part) for part in (kept, axes))
    rows = [x.transpose([*kept, *axes]).reshape(count, size) for x in inputs]
    while (size := rows[0].shape[1]) > 1:
        even = size - size % 2
        halves = apply_body(op, [x[:, i:even:2] for i in (0, 1) for x in rows])
        pairs = zip(halves, rows, strict=True)
        rows = [concatenate([half, x[:, even:]], 1) if size % 2 else half for half, x in pairs]
    return [x.reshape([shape[i] for i in kept]) for x in rows]


def _reduce(has: Has, op: ir.Operation, *operands: Tensor) -> list[Tensor] | None:
    dtypes, axes = result_dtypes(op), sorted(ints_attr(op, "dimensions"))
    given = [x.astype(dtype) for x, dtype in zip(operands, dtypes * 2, strict=True)]
    inputs, starts = given[: len(dtypes)], given[len(dtypes) :]
    x, name = inputs[0], combiner_of(op)
    if 0 in [size for size in x.shape if isinstance(size, int)]:
        shape = [size for i, size in enumerate(x.shape) if i not in axes]
        return [start.broadcast_to(shape) for start in starts]
    if name in ASSOCIATIVE and not (name.endswith("imum") and element_info(x.dtype).kind == "c"):
        is_found = has(total := _from_identity(name, x, axes))
        if not is_found and x.kind == "b" and name in _ON_ZERO_AND_ONE:
            is_found = has(
                total := _from_identity(_ON_ZERO_AND_ONE[name], x.astype(np.int32), axes)
            )
            total = total > 0
        if is_found:
            return [total if plain_reduction(op) else elementwise(name, starts[0], total)]
    if not all(is_static(x.shape) for x in inputs):
        return None
    return apply_body(op, [*starts, *_by_halves(op, inputs, axes)])


DECOMPOSE_REDUCE = RewritePass(
    "decompose-reduce",
    "Rewrites `reduce` as a plain one from the identity, or applies its body to halves.",
    choosing({"reduce": _reduce}),
)
