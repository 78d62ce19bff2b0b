"""Small edits, made last, around single ops that IREE 3.14 fails to compile, or gets wrong."""

from __future__ import annotations

from stablehlo_ext._bindings import Value, defining_op, ir
from stablehlo_ext.ops.sizes import cast
from stablehlo_ext.ops.tensor import Tensor, assume, full
from stablehlo_ext.rewrites.driver import Rewrites, numbers, on_tensors
from stablehlo_ext.types.dims import dims_of, element_type, is_dynamic, with_element

_BARRIER, _MARK = "stablehlo.optimization_barrier", "stablehlo_ext.apart"


def _barrier(value: Value) -> ir.Operation:
    return ir.Operation.create(_BARRIER, [value.type], [value], {_MARK: ir.UnitAttr.get()})


def _one_entry(op: ir.Operation) -> None:
    """IREE cannot compile arithmetic that it has fused with a slice of a single number."""
    is_done = any(use.owner.name == _BARRIER for use in op.result.uses)
    if not is_done and set(numbers(op, "slice_sizes")) == {1}:
        with ir.InsertionPoint.after(op):
            barrier = _barrier(op.result)
        op.result.replace_all_uses_except(barrier.result, barrier)


def _reverse(op: ir.Operation) -> None:
    """Nor a reversal that it has fused with a strided slice."""
    source = defining_op(op.operands[0])
    if (
        source is not None
        and source.name == "stablehlo.slice"
        and max(numbers(source, "strides"), default=1) > 1
    ):
        op.operands[0] = _barrier(op.operands[0]).result


def _loop(op: ir.Operation) -> None:
    """IREE can schedule a loop before its initial state, if that is fused with a later value."""
    for i, value in enumerate(op.operands):
        source = defining_op(value)
        is_computed = source is not None and source.name not in (_BARRIER, "stablehlo.constant")
        if is_computed and dims_of(value.type) and not is_dynamic(value.type):
            op.operands[i] = _barrier(value).result


def _to_unsigned(op: ir.Operation) -> None:
    """IREE computes with sizes and counters on the host, where it has no unsigned types."""
    value = op.operands[0]
    is_number = dims_of(value.type) == () and getattr(element_type(value), "is_signless", False)
    is_apart = getattr(defining_op(value), "name", "") in (_BARRIER, "stablehlo.constant")
    if is_number and not is_apart and getattr(element_type(op.result), "is_unsigned", False):
        op.operands[0] = _barrier(value).result


def _size_of_unsigned(op: ir.Operation) -> None:
    value = op.operands[0]
    if is_dynamic(value.type) and getattr(element_type(value), "is_unsigned", False):
        op.operands[0] = cast(value, with_element(value, ir.IntegerType.get_signless(32)))


def _sort(op: ir.Operation, *_: Tensor) -> None:
    _hide_positions(op)
    _use_each_result(op)


def _hide_positions(sort: ir.Operation) -> None:
    """IREE makes a sliced sort of values and their positions a top-k, which is not stable."""
    source = defining_op(sort.operands[1]) if len(sort.operands) == 2 else None
    if source is not None and source.name == "stablehlo.iota":
        sort.operands[1] = _barrier(sort.operands[1]).result


def _use_each_result(op: ir.Operation) -> None:
    """IREE would put an unused result of a sort on the stack."""
    unused = [result for result in op.results if not list(result.uses)]
    used = next((result for result in op.results if result not in unused), None)
    if unused and used is not None and dims_of(used.type) and is_dynamic(used.type):
        users = [(use.owner, use.operand_number) for use in used.uses]
        with ir.InsertionPoint.after(op):
            x = Tensor(used)
            never = next(size for size in x.shape if isinstance(size, Tensor)) < 0
            for other in unused:
                x = (never & (assume(Tensor(other), x.shape) != 0)).where(full((), 0, x.dtype), x)
            tied = cast(x.value, used.type)
        for user, number in users:
            user.operands[number] = tied


TOUCH_UPS: Rewrites = {
    "stablehlo.convert": _to_unsigned,
    "stablehlo.dynamic_slice": _one_entry,
    "stablehlo.get_dimension_size": _size_of_unsigned,
    "stablehlo.reverse": _reverse,
    "stablehlo.sort": on_tensors(_sort),
    "stablehlo.while": _loop,
}
# A refiner cannot see a size through a barrier.
DROP_BARRIERS: Rewrites = {
    _BARRIER: lambda op: list(op.operands) if _MARK in op.attributes else None
}
