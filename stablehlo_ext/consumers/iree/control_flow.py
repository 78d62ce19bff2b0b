"""Workarounds for dynamic tensors that pass through IREE's loops and branches.

IREE 3.14 packs the tensors that one stretch of code creates into one buffer. Its range analysis
gives up on the aligned offset of a dynamic tensor, and where two paths meet, it takes the constant
offset of the other path for both. So each such tensor is copied by a function that is not inlined,
which gives it a buffer of its own. `specialize` removes the copies again.
"""

from __future__ import annotations

from stablehlo_ext._bindings import Value, defining_op, ir, stablehlo
from stablehlo_ext.consumers.iree.counted_loops import trip_count
from stablehlo_ext.consumers.iree.opaque_ops import (
    OWN_BUFFER,
    copy_to_own_buffer,
    is_keep_alive,
    is_numeric_tensor,
    keep_alive,
)
from stablehlo_ext.consumers.workaround import Workaround, WorkaroundPass
from stablehlo_ext.core.dataflow import backward_slice, captured_values, remap_operands
from stablehlo_ext.core.operations import blocks, find_ops, terminator
from stablehlo_ext.ops.functions import inline_block
from stablehlo_ext.passes.constants import bytes_of
from stablehlo_ext.tensor.tensor import Tensor, sizes_of
from stablehlo_ext.types.dims import dims_of, is_dynamic

_MAX_UNROLLED = 8


def _never(dynamic: Value) -> Value:
    """Returns `size < 0` for a dynamic dimension, which is always false but cannot be folded."""
    return (next(size for size in sizes_of(dynamic) if isinstance(size, Tensor)) < 0).value


def in_own_buffer(value: Value) -> Value:
    """Copies a dynamic tensor, unless it is a copy: IREE's solvers fail on long chains of calls."""
    source = defining_op(value)
    if source is not None and source.name == "stablehlo.while":
        last = terminator(blocks(source)[1])
        source = defining_op(last.operands[ir.OpResult(value).result_number])
    is_copy = source is not None and OWN_BUFFER in source.attributes
    return (
        copy_to_own_buffer(value, _never(value))
        if is_dynamic(value.type) and is_numeric_tensor(value) and not is_copy
        else value
    )


def _follows_from_sizes(value: Value) -> bool:
    """Whether IREE can compute `value` without reading a tensor. A scalar may be a size."""

    def is_opaque(op: ir.Operation | None) -> bool:
        return op is None or len(op.regions) > 0 or op.name == "func.call"

    reached = backward_slice(
        [value], lambda op: is_opaque(op) or op.name == "stablehlo.get_dimension_size"
    )
    return all(dims_of(v.type) == () for v in reached if is_opaque(defining_op(v)))


def _copy_captured(op: ir.Operation) -> None:
    """Copies the captured values that follow from sizes alone, which IREE would not compute."""
    captured = list(filter(is_numeric_tensor, captured_values(op)))
    inputs = filter(is_numeric_tensor, (*op.operands, *captured))
    dynamic = next((value for value in inputs if is_dynamic(value.type)), None)
    at_risk = [
        v for v in captured if _follows_from_sizes(v) and not _is_materialized(defining_op(v))
    ]
    if dynamic is not None and at_risk:
        never = _never(dynamic)
        copies = {value: copy_to_own_buffer(value, never) for value in at_risk}
        for block in blocks(op):
            for inner in block.operations:
                remap_operands(inner.operation, copies)


def _is_materialized(source: ir.Operation | None) -> bool:
    return source is not None and (
        source.name in ("stablehlo.constant", "stablehlo.while") or OWN_BUFFER in source.attributes
    )


def _copy_in_branches(op: ir.Operation) -> None:
    _copy_captured(op)
    for last in map(terminator, blocks(op)):
        with ir.InsertionPoint(last):
            for i, value in enumerate(last.operands):
                last.operands[i] = in_own_buffer(value)


def _unroll(loop: ir.Operation) -> list[Value] | None:
    """Unrolls a short loop over dynamic unsigned tensors, such as that of Threefry."""
    is_unsigned = any(
        is_dynamic(v.type) and getattr(v.type.element_type, "is_unsigned", False)
        for v in loop.results
    )
    if not is_unsigned or (trips := trip_count(loop)) is None or trips > _MAX_UNROLLED:
        return None
    state = list(loop.operands)
    for _ in range(trips):
        copy = loop.clone(ip=False).operation
        state = inline_block(blocks(copy)[1], state)
        copy.erase()
    return state


def _copy_in_loop(op: ir.Operation) -> None:
    body = blocks(op)[1]
    last = terminator(body)
    for i, value in enumerate(last.operands):
        # IREE moves invariant state out of the loop, which then captures it.
        is_changed = value != body.arguments[i]
        if is_changed or _follows_from_sizes(op.operands[i]):
            op.operands[i] = in_own_buffer(op.operands[i])
        if is_changed:
            with ir.InsertionPoint(last):
                last.operands[i] = in_own_buffer(value)
    _copy_captured(op)


def _copy_dynamic_tensors(op: ir.Operation) -> None:
    (_copy_in_loop if op.name == "stablehlo.while" else _copy_in_branches)(op)


def keep_one_result(op: ir.Operation) -> None:
    """Gives one result of a loop or a branch a use that IREE cannot remove.

    A barrier or a call keeps the op around it from being removed when its results turn out to be
    unused. IREE's later passes then skip that op, and leave its inside half converted.
    """
    if any(is_keep_alive(use.owner.operation) for result in op.results for use in result.uses):
        return
    captured = set(captured_values(op))
    ends = list(map(terminator, blocks(op)[op.name == "stablehlo.while" :]))

    def is_computed(value: Value) -> bool:
        source = defining_op(value)
        return value not in captured and source is not None and source.name != "stablehlo.constant"

    results = [
        r
        for i, r in enumerate(op.results)
        if is_numeric_tensor(r) and any(is_computed(end.operands[i]) for end in ends)
    ]
    if results:
        with ir.InsertionPoint.after(op):
            keep_alive(min(results, key=lambda r: (is_dynamic(r.type), bytes_of(r.type))))


def _keep_around_copies(op: ir.Operation) -> None:
    if find_ops(op, {"func.call"}) and _has_dynamic_values(op):
        keep_one_result(op)


def _has_dynamic_values(op: ir.Operation) -> bool:
    return any(is_dynamic(v.type) for inner in find_ops(op) for v in inner.results)


def _negate_condition_twice(op: ir.Operation) -> None:
    condition = blocks(op)[0]
    is_one_comparison = len(condition.operations) <= 3
    if is_one_comparison and _has_dynamic_values(op):
        with ir.InsertionPoint(last := terminator(condition)):
            last.operands[0] = stablehlo.not_(stablehlo.not_(last.operands[0]))


IREE_CONTROL_FLOW = WorkaroundPass(
    "iree-control-flow",
    "Copies the dynamic tensors that cross a loop or a branch.",
    [
        Workaround(
            "unsigned_loop",
            "It cannot compile a loop over dynamic unsigned tensors, such as Threefry's.",
            "while",
            _unroll,
            no_reproducer="With the other workarounds, no known program still fails without it.",
        ),
        Workaround(
            "own_buffer",
            "It can read a dynamic tensor from the wrong offset after a loop or a branch, and it "
            "fails to compute a captured value that follows from sizes alone.",
            "while case if",
            _copy_dynamic_tensors,
        ),
        Workaround(
            "unused_copies",
            "It cannot compile a call in a loop or a branch whose results are all unused.",
            "while case if",
            _keep_around_copies,
            no_reproducer="The smallest known program is the gradient of `slogdet`.",
        ),
        Workaround(
            "counted_loop",
            "It makes a `for` of a loop whose condition is one comparison, and loses "
            "dynamic sizes in it.",
            "while",
            _negate_condition_twice,
        ),
    ],
)
