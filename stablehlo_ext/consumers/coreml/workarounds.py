"""The ops that stablehlo-coreml converts wrongly, or only in some forms."""

from __future__ import annotations

import math

import numpy as np

from stablehlo_ext._bindings import ir, stablehlo
from stablehlo_ext.consumers.coreml.supported import MAX_RANK, rank_of
from stablehlo_ext.consumers.shapes import (
    ELEMENTWISE,
    MOVES,
    with_few_dimensions,
    without_empty_tensors,
)
from stablehlo_ext.consumers.workaround import Workaround, WorkaroundPass
from stablehlo_ext.passes.decompose.bitcast import has_sign_bit
from stablehlo_ext.passes.decompose.contractions import as_matrix_product
from stablehlo_ext.passes.editing import ints_attr, remove_attributes
from stablehlo_ext.passes.tensor_rewrites import on_static_tensors
from stablehlo_ext.tensor.tensor import Tensor, elementwise, full


def _atan2(op: ir.Operation, y: Tensor, x: Tensor) -> list[Tensor]:
    """Asks only for an angle in the first quadrant, whose tangent is defined."""
    rise, run = abs(y), abs(x)
    angle = elementwise("atan2", rise, run)
    angle = (rise == run).where((run == 0).where(run, math.pi / 4), angle)
    angle = has_sign_bit(x).where(math.pi - angle, angle)
    return [has_sign_bit(y).where(-angle, angle)]


def _broadcast_in_order(op: ir.Operation, x: Tensor) -> list[Tensor] | None:
    dims = ints_attr(op, "broadcast_dimensions")
    if dims == sorted(dims):
        return None
    ordered = x.transpose(np.argsort(dims).tolist())
    return [ordered.broadcast_in_dim(op.result.type.shape, sorted(dims))]


def _plain_convolution(op: ir.Operation, x: Tensor, kernel: Tensor) -> None:
    """Dilates, crops and reverses the operands with ops of their own. In place."""
    numbers = stablehlo.ConvDimensionNumbers(op.attributes["dimension_numbers"])
    padding = ints_attr(op, "padding", [0, 0] * (x.ndim - 2))

    def padded(x: Tensor, axes: list[int], edges: list[int], dilation: str) -> Tensor:
        gaps = [step - 1 for step in ints_attr(op, dilation, [1] * len(axes))]
        given = [dict(zip(axes, part, strict=True)) for part in (edges[::2], edges[1::2], gaps)]
        amounts = [[part.get(axis, 0) for axis in range(x.ndim)] for part in given]
        zero = full((), 0, x.dtype).value
        return Tensor(stablehlo.pad(x.value, zero, *amounts)) if np.any(amounts) else x

    crops, axes = [min(edge, 0) for edge in padding], numbers.kernel_spatial_dimensions
    if any(crops) or set(ints_attr(op, "lhs_dilation")) - {1}:
        op.operands[0] = padded(x, numbers.input_spatial_dimensions, padding, "lhs_dilation").value
        remove_attributes(op, ["padding"])
    flips = dict(zip(axes, ints_attr(op, "window_reversal"), strict=False))
    kernel = kernel[*[slice(None, None, -1 if flips.get(i) else 1) for i in range(kernel.ndim)]]
    op.operands[1] = padded(kernel, axes, [0] * len(padding), "rhs_dilation").value
    remove_attributes(op, ["lhs_dilation", "rhs_dilation", "window_reversal"])


def _few_dimensions(op: ir.Operation, *operands: Tensor) -> list[Tensor] | None:
    if rank_of(op) <= MAX_RANK:
        return None
    if op.name == "stablehlo.dot_general":
        return [as_matrix_product(op, *operands)]
    return with_few_dimensions(op, *operands)


_ALL_OPS = f"{ELEMENTWISE} {MOVES} dot_general"

COREML_WORKAROUNDS = WorkaroundPass(
    "coreml-workarounds",
    "Avoids the bugs and the limits of stablehlo-coreml.",
    [
        Workaround(
            "atan2",
            "Its angle is wrong on the negative axis, at the origin and between infinities.",
            "atan2",
            on_static_tensors(_atan2),
        ),
        Workaround(
            "negative_zero",
            "It negates by subtracting from 0, so that 0.0 stays positive.",
            "negate",
            on_static_tensors(lambda op, x: [x * -1] if x.kind == "f" else None),
        ),
        Workaround(
            "rsqrt_epsilon",
            "It adds 1e-12 before it takes an inverse square root.",
            "rsqrt",
            on_static_tensors(lambda op, x: [1 / x.sqrt()]),
        ),
        Workaround(
            "log_epsilon",
            "It adds 1e-45 before it takes a logarithm.",
            "log",
            on_static_tensors(lambda op, x: [(x == 0).where(-np.inf, x.log())]),
        ),
        Workaround(
            "transposing_broadcast",
            "It ignores the order of a broadcast's dimensions.",
            "broadcast_in_dim",
            on_static_tensors(_broadcast_in_order),
        ),
        Workaround(
            "dilated_convolution",
            "It ignores a convolution's reversal, and refuses most dilations and negative padding.",
            "convolution",
            on_static_tensors(_plain_convolution),
        ),
        Workaround(
            "window_dilations",
            "It refuses a window that has dilations, even of all ones.",
            "reduce_window",
            lambda op: remove_attributes(op, ["base_dilations", "window_dilations"]),
        ),
        Workaround(
            "empty_tensor",
            "It reads a size of 0 in a new shape as the old size.",
            f"{_ALL_OPS} convolution gather reduce_window reshape",
            on_static_tensors(without_empty_tensors),
        ),
        Workaround(
            "high_rank",
            "It has no tensor of more than five dimensions.",
            _ALL_OPS,
            on_static_tensors(_few_dimensions),
        ),
    ],
)
