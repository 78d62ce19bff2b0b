"""A sort by one key as a top-k, which LiteRT has as a single fast op."""

from __future__ import annotations

import math

import numpy as np

from stablehlo_ext._bindings import Value, defining_op, ir
from stablehlo_ext.attributes.values import attributes_of
from stablehlo_ext.core.operations import blocks, terminator
from stablehlo_ext.passes.decompose.elementwise import is_total_order
from stablehlo_ext.passes.editing import direction_of, int_attr, ints_attr, made_by
from stablehlo_ext.tensor.extents import type_for
from stablehlo_ext.tensor.indexing import concatenate, take_along
from stablehlo_ext.tensor.tensor import Tensor, elementwise, full
from stablehlo_ext.tensor.vectorize import can_vectorize, vectorize


def _comparison(sort: ir.Operation) -> ir.Operation | None:
    """The `compare` whose result the comparator returns."""
    op = made_by(terminator(blocks(sort)[0]).operands[0], "stablehlo.compare")
    return op if op is not None and op.parent == sort else None


def has_one_key(sort: ir.Operation) -> bool:
    """Whether a sort's comparator is `key(a) < key(b)` or `key(a) > key(b)`."""
    body, compare = blocks(sort)[0], _comparison(sort)
    if compare is None or direction_of(compare) not in ("lt", "gt") or not can_vectorize(body):
        return False
    arguments: list[Value] = list(body.arguments)
    mirrored = set(zip(arguments[::2], arguments[1::2], strict=True))
    pending: list[tuple[Value, Value]] = [(compare.operands[0], compare.operands[1])]
    while pending:
        if (pair := pending.pop()) not in mirrored:
            a, b = map(defining_op, pair)
            if a is None or b is None or len(a.results) > 1 or _kind(a) != _kind(b):
                return False
            mirrored.add(pair)
            pending += zip(a.operands, b.operands, strict=True)
    return True


def _kind(op: ir.Operation) -> object:
    return op.name, list(op.results.types), attributes_of(op)


def _integer_keys(sort: ir.Operation, operands: list[Tensor]) -> Tensor:
    """An i32 for each element, which is largest for the one that comes first."""
    copy = sort.clone(ip=False).operation
    compare = _comparison(copy) or copy
    is_ascending, has_two_zeros = direction_of(compare) == "lt", is_total_order(compare)
    terminator(blocks(copy)[0]).operands[0] = compare.operands[0]
    [key] = vectorize(blocks(copy)[0], [x for x in operands for _ in range(2)])
    copy.erase()
    if key.kind == "f":
        key = key if has_two_zeros else (key == 0).where(0, key)
        bits = elementwise("bitcast_convert", key, dtype=np.int32)
        key = (bits < 0).where(bits ^ (2**31 - 1), bits)
    key = key.astype(np.int32).broadcast_to(operands[0].shape)
    return ~key if is_ascending else key


def _count_used(sort: ir.Operation, axis: int, size: int) -> int:
    """How many of the first elements along `axis` are read."""
    users = [use.owner.operation for result in sort.results for use in result.uses]
    if any(user.name != "stablehlo.slice" for user in users):
        return size
    return max([1, *[ints_attr(user, "limit_indices")[axis] for user in users]])


def sort_by_top_k(op: ir.Operation, *operands: Tensor) -> list[Tensor] | None:
    """Rewrites a sort that `has_one_key`. Of equal keys, a top-k puts the earlier one first."""
    if not has_one_key(op):
        return None
    shape = operands[0].shape
    axis = (int_attr(op, "dimension") if "dimension" in op.attributes else -1) % len(shape)
    order = [*range(axis), *range(axis + 1, len(shape)), axis]
    size, count = shape[axis], math.prod(shape[i] for i in order[:-1])
    rows = [x.transpose(order).reshape(count, size) for x in operands]
    k = _count_used(op, axis, size)
    top = ir.Operation.create(
        "chlo.top_k",
        [type_for([count, k], np.dtype(np.int32))] * 2,
        [_integer_keys(op, rows).value],
        {"k": ir.IntegerAttr.get(ir.IntegerType.get_signless(64), k)},
    )
    results = [take_along(x, Tensor(top.results[1]), 1) for x in rows]
    if k < size:
        results = [concatenate([x, full([count, size - k], 0, x.dtype)], 1) for x in results]
    back = np.argsort(order).tolist()
    return [x.reshape([shape[i] for i in order]).transpose(back) for x in results]
