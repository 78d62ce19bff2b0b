"""StableHLO's collectives as ordinary ops.

Each function takes the operand of every device in one group, and returns every device's result.
"""

from __future__ import annotations

import functools
from collections.abc import Callable

from stablehlo_ext._bindings import ir
from stablehlo_ext.core.operations import blocks
from stablehlo_ext.passes.editing import int_attr
from stablehlo_ext.passes.sharding.tiles import chunk
from stablehlo_ext.tensor.indexing import concatenate
from stablehlo_ext.tensor.tensor import Tensor, refine_shape
from stablehlo_ext.tensor.vectorize import can_vectorize, vectorize
from stablehlo_ext.types.dims import element_type
from stablehlo_ext.types.dtypes import ir_type_to_dtype


def _all_reduce(op: ir.Operation, operands: list[Tensor]) -> list[Tensor]:
    if not can_vectorize(body := blocks(op)[0]):
        raise ValueError(f"the body of its {op.name} has control flow, or is not elementwise")
    dtype, shape = ir_type_to_dtype(element_type(body.arguments[0])), operands[0].shape
    terms = [refine_shape(x.astype(dtype), shape) for x in operands]
    total = functools.reduce(lambda a, b: vectorize(body, [a, b])[0], terms)
    return [total.broadcast_to(shape)] * len(operands)


def _reduce_scatter(op: ir.Operation, operands: list[Tensor]) -> list[Tensor]:
    totals, axis = _all_reduce(op, operands), int_attr(op, "scatter_dimension")
    return [chunk(total, axis, i, len(operands)) for i, total in enumerate(totals)]


def _all_gather(op: ir.Operation, operands: list[Tensor]) -> list[Tensor]:
    return [concatenate(operands, int_attr(op, "all_gather_dim"))] * len(operands)


def _all_to_all(op: ir.Operation, operands: list[Tensor]) -> list[Tensor]:
    split_axis, concat_axis = int_attr(op, "split_dimension"), int_attr(op, "concat_dimension")
    return [
        concatenate([chunk(x, split_axis, i, len(operands)) for x in operands], concat_axis)
        for i in range(len(operands))
    ]


COLLECTIVES: dict[str, Callable[[ir.Operation, list[Tensor]], list[Tensor]]] = {
    "stablehlo.all_reduce": _all_reduce,
    "stablehlo.reduce_scatter": _reduce_scatter,
    "stablehlo.all_gather": _all_gather,
    "stablehlo.all_to_all": _all_to_all,
    "stablehlo.collective_broadcast": lambda op, operands: [operands[0]] * len(operands),
}
