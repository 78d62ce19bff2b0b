"""Corrections for the products and reductions that IREE 3.14 gets wrong or cannot compile."""

from __future__ import annotations

import numpy as np

from stablehlo_ext._bindings import Value, defining_op, ir
from stablehlo_ext.attributes.literals import to_numpy
from stablehlo_ext.consumers.iree.uniform_inputs import hide_uniform_inputs
from stablehlo_ext.consumers.products import apply_dot_algorithm, zeros_if_empty
from stablehlo_ext.consumers.workaround import Workaround, WorkaroundPass
from stablehlo_ext.core.operations import blocks
from stablehlo_ext.passes.constants import CONSTANT
from stablehlo_ext.passes.decompose.pooling import decompose_reduce_window
from stablehlo_ext.passes.editing import ints_attr
from stablehlo_ext.passes.precision import accumulate_widely, convert_to_the_body, reduce_in_f32
from stablehlo_ext.passes.tensor_rewrites import on_tensors
from stablehlo_ext.tensor.promotion import dtype_limits
from stablehlo_ext.tensor.tensor import Tensor
from stablehlo_ext.types.dims import element_type
from stablehlo_ext.types.dtypes import element_info

_PRODUCTS = ("stablehlo.convolution", "stablehlo.dot_general")
_RESHAPES = [
    f"stablehlo.{name}"
    for name in ("broadcast_in_dim", "dynamic_broadcast_in_dim", "reshape", "transpose")
]


def _may_reach_a_product(value: Value) -> bool:
    """Whether a product may get `value` once IREE has inlined calls and folded what it can."""
    pending = [value]
    while pending:
        for user in (use.owner.operation for use in pending.pop().uses):
            if user.name in (*_PRODUCTS, "func.call", "func.return", "stablehlo.composite"):
                return True
            if user.name in (*_RESHAPES, "stablehlo.convert", "stablehlo.slice"):
                pending.append(user.result)
    return False


def _keep_conversion(op: ir.Operation, x: Tensor) -> list[Tensor] | None:
    """Hides a widening conversion from a product, behind a `minimum` that changes nothing.

    Unlike a barrier, this works at dynamic sizes and does not prevent fusion.
    """
    source, target = element_info(x.dtype), element_info(element_type(op.result))
    is_widening = source.kind in "bu" and target.kind in "iuf" and target.bits > source.bits
    if not is_widening or not _may_reach_a_product(op.result):
        return None
    return [x.astype(target.dtype).minimum(2**source.bits - 1)]


def _starts_from_the_identity(op: ir.Operation, dtype: np.dtype[np.generic]) -> bool:
    """Whether a reduction is a plain sum, product or extreme, whose initial value is neutral."""
    source = defining_op(op.operands[1])
    while source is not None and source.name in _RESHAPES:
        source = defining_op(source.operands[0])
    steps = [step.operation.name for step in blocks(op)[0].operations][:-1]
    if source is None or source.name != CONSTANT or len(steps) != 1:
        return False
    lowest, highest = dtype_limits(dtype)
    identities = {"add": 0, "multiply": 1, "maximum": lowest, "minimum": highest}
    identity = identities.get(steps[0].removeprefix("stablehlo."))
    return bool(to_numpy(source.attributes["value"]).item() == identity)


def _running_window(op: ir.Operation, x: Tensor, *rest: Tensor) -> list[Tensor] | None:
    """Decomposes a window that IREE would take for a scan, unless its scan is right."""
    extents, padding = ints_attr(op, "window_dimensions"), ints_attr(op, "padding", [0, 0] * x.ndim)
    rows = zip(x.shape, extents, padding[::2], padding[1::2], strict=True)
    if not any(1 < extent == size and extent - 1 in edges for size, extent, *edges in rows):
        return None
    if x.kind in "if" and len(rest) == 1 and _starts_from_the_identity(op, x.dtype):
        return None
    return decompose_reduce_window(op, x, *rest)


# A lowering, because the general rewrites of a dynamic product may drop its algorithm.
IREE_DOT_ALGORITHM = WorkaroundPass(
    "iree-dot-algorithm",
    "Rounds the operands of a `dot_general` as its `algorithm` says.",
    [
        Workaround(
            "dot_algorithm",
            "It does not round the operands to the types of the `algorithm`.",
            "dot_general",
            on_tensors(apply_dot_algorithm),
        )
    ],
)
IREE_REDUCTIONS = WorkaroundPass(
    "iree-reductions",
    "Corrects IREE's products and reductions.",
    [
        Workaround(
            "empty_product",
            "Its compiler crashes on a sum of no products.",
            "dot_general convolution",
            on_tensors(zeros_if_empty),
        ),
        Workaround(
            "narrow_products",
            "It sums products in the type of the operands, however narrow.",
            "dot_general convolution",
            on_tensors(accumulate_widely),
        ),
        Workaround(
            "unsigned_factor",
            "It takes a widening conversion off the operand of a product, and then reads unsigned "
            "numbers and booleans as signed.",
            "convert",
            on_tensors(_keep_conversion),
        ),
        Workaround(
            "wider_body",
            "It cannot compile a body whose types are wider than the inputs.",
            "reduce reduce_window scatter",
            convert_to_the_body,
        ),
        Workaround(
            "narrow_sum",
            "It rounds after each step, so that a sum of ones in bf16 stalls at 256.",
            "reduce reduce_window",
            reduce_in_f32,
        ),
        Workaround(
            "running_window",
            "It makes a scan of a running window, which ignores the initial value and cannot take "
            "unsigned integers.",
            "reduce_window",
            on_tensors(_running_window),
        ),
        Workaround(
            "uniform_input",
            "If it finds all inputs to be one constant, it leaves most of them out of a sum.",
            "reduce reduce_window dot_general convolution",
            on_tensors(hide_uniform_inputs),
        ),
    ],
)
