"""Corrections for the conversions that IREE 3.14 gets wrong or cannot compile."""

from __future__ import annotations

import numpy as np

from stablehlo_ext._bindings import Value, defining_op, ir, stablehlo
from stablehlo_ext.consumers.iree.control_flow import in_own_buffer
from stablehlo_ext.consumers.workaround import Workaround, WorkaroundPass
from stablehlo_ext.passes.decompose.bodies import apply_body
from stablehlo_ext.passes.decompose.choices import splat_of
from stablehlo_ext.passes.editing import int_attr, ints_attr
from stablehlo_ext.passes.tensor_rewrites import is_dynamic_op, on_tensors
from stablehlo_ext.tensor.extents import type_for
from stablehlo_ext.tensor.indexing import sort
from stablehlo_ext.tensor.tensor import Tensor, elementwise, emit, saturate_to_int32, widened
from stablehlo_ext.tensor.vectorize import ELEMENTWISE
from stablehlo_ext.types.dims import dims_of, element_type, is_dynamic, shape
from stablehlo_ext.types.dtypes import element_info

_FUSED = {*ELEMENTWISE, "func.call"}
_MOVES = {f"stablehlo.{n}" for n in "broadcast_in_dim dynamic_broadcast_in_dim transpose".split()}
# These are fused too, but they read by index, so their operands are not inputs of the loop.
_FROM_INDICES = {f"stablehlo.{n}" for n in "concatenate dynamic_iota gather iota reverse".split()}


def _saturate(op: ir.Operation, x: Tensor) -> list[Tensor] | None:
    """Converts floats to integers as XLA does: to the nearest limit, and NaN to 0."""
    target = element_info(element_type(op.result))
    if x.kind != "f" or target.kind not in "iu" or target.bits < 8:
        return None
    x, limits = widened(x), np.iinfo(target.dtype)
    is_high, is_low = x >= float(limits.max + 1), x <= float(limits.min)
    inside = (is_high | is_low | (x != x)).where(0, x).astype(target.dtype)
    return [is_high.where(limits.max, is_low.where(limits.min, inside))]


def _bitcast_as_integers(op: ir.Operation, x: Tensor) -> list[Tensor] | None:
    """Leaves the change of width to a bitcast of integers, for which there is an exact rewrite."""
    source, target = element_info(x.dtype), element_info(element_type(op.result))
    if source.bits == target.bits or not is_dynamic_op(op) or "c" in (source.kind, target.kind):
        return None
    sizes = x.shape[:-1] if target.bits > source.bits else (*x.shape, source.bits // target.bits)
    bits = elementwise("bitcast_convert", x, dtype=f"int{source.bits}")
    bits = emit("bitcast_convert", sizes, f"int{target.bits}", bits)
    return [elementwise("bitcast_convert", bits, dtype=target.dtype)]


def _is_move(op: ir.Operation) -> bool:
    """Whether `op` only rearranges its first operand. A reduction may drop dimensions of size 1."""
    if op.name == "stablehlo.reduce":
        return all(shape(op.operands[0])[axis] == 1 for axis in ints_attr(op, "dimensions"))
    return op.name in _MOVES


def _is_widened(value: Value) -> bool:
    """Whether the largest inputs of the fused loop that computes `value` are narrower than it."""
    pending, seen, inputs = [value], set[Value](), list[tuple[int, int]]()
    while pending:
        source = pending.pop()
        if source in seen or not dims_of(source.type) or splat_of(source) is not None:
            continue
        seen.add(source)
        op = defining_op(source)
        if op is not None and (op.name in _FUSED or _is_move(op)):
            pending += op.operands if op.name in _FUSED else [op.operands[0]]
        elif op is None or op.name not in _FROM_INDICES:
            inputs.append((len(shape(source)), element_info(element_type(source)).bits))
    return bool(inputs) and max(inputs)[1] < element_info(element_type(value)).bits


def _copy_widened_operands(op: ir.Operation, *_: Tensor) -> None:
    for i, value in enumerate(list(op.operands)[: 1 if op.name == "stablehlo.gather" else None]):
        if is_dynamic(value.type) and _is_widened(value):
            op.operands[i] = in_own_buffer(value)


def _start_in_int32(op: ir.Operation, *operands: Tensor) -> None:
    first = len(operands) - operands[0].ndim
    for i, start in enumerate(operands[first:], first):
        if start.dtype != np.int32:
            op.operands[i] = saturate_to_int32(start).value


def _sort_as_signed(op: ir.Operation, *operands: Tensor) -> list[Tensor] | None:
    """Sorts the same bits as signed integers. The comparator converts them back."""
    if is_dynamic_op(op) or all(x.kind != "u" for x in operands):
        return None
    signed = [x.astype(x.dtype.name.removeprefix("u")) for x in operands]

    def fill(region: ir.Region) -> None:
        block = region.blocks.append(*[type_for((), x.dtype) for x in signed for _ in range(2)])
        with ir.InsertionPoint(block):
            pairs = enumerate(map(Tensor, block.arguments))
            [precedes] = apply_body(op, [x.astype(operands[i // 2].dtype) for i, x in pairs])
            stablehlo.return_([precedes.value])

    axis = int_attr(op, "dimension") if "dimension" in op.attributes else -1
    return sort(signed, axis % operands[0].ndim, fill)


IREE_CONVERSIONS = WorkaroundPass(
    "iree-conversions",
    "Corrects IREE's conversions between element types.",
    [
        Workaround(
            "saturation",
            "A float that is out of an integer type's range wraps, or becomes any number.",
            "convert",
            on_tensors(_saturate),
        ),
        Workaround(
            "dynamic_bitcast",
            "Its compiler crashes on a dynamic bitcast to another width.",
            "bitcast_convert",
            on_tensors(_bitcast_as_integers),
        ),
        Workaround(
            "slice_start",
            "It reads a start index of fewer than 32 bits as unsigned, and a wider one as signed.",
            "dynamic_slice dynamic_update_slice",
            on_tensors(_start_in_int32),
        ),
        Workaround(
            "unsigned_sort",
            "It cannot compile a loop whose body returns sorted unsigned integers.",
            "sort",
            on_tensors(_sort_as_signed),
        ),
        Workaround(
            "widened_operand",
            "It puts a widened dynamic tensor on the stack, if an op then reads it by index.",
            "concatenate gather reverse",
            on_tensors(_copy_widened_operands),
        ),
    ],
)
