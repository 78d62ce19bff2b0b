"""Floats of 8 bits, which IREE 3.14 can only move, and convert to and from f32."""

from __future__ import annotations

import numpy as np

from stablehlo_ext._bindings import Value, ir
from stablehlo_ext.consumers.workaround import Workaround, WorkaroundPass
from stablehlo_ext.dynamic.sorting import compare_in_total_order
from stablehlo_ext.passes.decompose.elementwise import is_total_order
from stablehlo_ext.passes.editing import retype
from stablehlo_ext.passes.precision import convert_operand
from stablehlo_ext.passes.tensor_rewrites import on_tensors
from stablehlo_ext.tensor.tensor import Tensor
from stablehlo_ext.tensor.vectorize import ELEMENTWISE
from stablehlo_ext.types.dims import element_type, with_element

_SCALE = "f8E8M0FNU"  # It has no sign and no zero.
_COMPUTING = sorted(
    {name.removeprefix("stablehlo.") for name in ELEMENTWISE}
    - set("and bitcast_convert complex convert count_leading_zeros not or popcnt select".split())
    - set("shift_left shift_right_arithmetic shift_right_logical xor".split())
)


def _is_f8(value: Value) -> bool:
    element = element_type(value)
    return isinstance(element, ir.FloatType) and element.width == 8


def _compute_in_f32(op: ir.Operation) -> list[Value] | None:
    if not _is_f8(op.operands[0]):
        return None
    if op.name == "stablehlo.compare" and is_total_order(op):
        left, right = op.operands
        return [compare_in_total_order(left, right, op.attributes["comparison_direction"])]
    for i in range(len(op.operands)):
        convert_operand(op, i, ir.F32Type.get())
    if _is_f8(op.result):
        retype(op.result, with_element(op.result, ir.F32Type.get()))
    return None


def _convert_through_f32(op: ir.Operation, x: Tensor) -> list[Tensor] | None:
    if not _is_f8(x.value) or element_type(x.value) == element_type(op.result):
        return None
    wide, is_scale = x.astype(np.float32), str(element_type(x.value)) == _SCALE
    # This changes no number, but keeps the conversion from being merged into the next op.
    return [abs(wide) if is_scale else (wide < 0).where(-abs(wide), wide)]


def _positive_scale(op: ir.Operation, x: Tensor) -> None:
    if str(element_type(op.result)) == _SCALE and x.kind != "c" and not _is_f8(x.value):
        wide = x if x.dtype == np.float64 else x.astype(np.float32)
        op.operands[0] = (wide > 0).where(wide, np.nan).value


IREE_NARROW_FLOATS = WorkaroundPass(
    "iree-narrow-floats",
    "Computes 8-bit floats in f32.",
    [
        Workaround(
            "f8_arithmetic",
            "In floats of 8 bits, it cannot compile most functions, and gets some others wrong.",
            " ".join(_COMPUTING),
            _compute_in_f32,
        ),
        Workaround(
            "narrow_conversion",
            "It can widen an 8-bit float only to f32, and only in an op of its own.",
            "convert",
            on_tensors(_convert_through_f32),
        ),
        Workaround(
            "negative_scale",
            "It drops the sign of a number that it converts to f8E8M0FNU, where XLA gives NaN.",
            "convert",
            on_tensors(_positive_scale),
        ),
    ],
)
