"""Each collective as ordinary ops, from what every device of one group gives it."""

from __future__ import annotations

import functools
from collections.abc import Callable

from stablehlo_ext._bindings import ir
from stablehlo_ext.core.operations import blocks
from stablehlo_ext.ops.arrays import concatenate
from stablehlo_ext.ops.replay import can_replay, replay
from stablehlo_ext.ops.tensor import Tensor, assume
from stablehlo_ext.rewrites.driver import number
from stablehlo_ext.rewrites.meshes import part
from stablehlo_ext.types.dims import element_type
from stablehlo_ext.types.dtypes import ir_type_to_dtype


def _all_reduce(op: ir.Operation, given: list[Tensor]) -> list[Tensor]:
    if not can_replay(body := blocks(op)[0]):
        raise ValueError(f"the body of its {op.name} has control flow")
    dtype = ir_type_to_dtype(element_type(body.arguments[0]))
    alike = [assume(x.astype(dtype), given[0].shape) for x in given]
    total = functools.reduce(lambda a, b: replay(body, [a, b])[0], alike)
    return [total.broadcast_to(given[0].shape)] * len(given)


def _reduce_scatter(op: ir.Operation, given: list[Tensor]) -> list[Tensor]:
    totals, axis = _all_reduce(op, given), number(op, "scatter_dimension")
    return [part(total, axis, i, len(given)) for i, total in enumerate(totals)]


def _all_gather(op: ir.Operation, given: list[Tensor]) -> list[Tensor]:
    return [concatenate(given, number(op, "all_gather_dim"))] * len(given)


def _all_to_all(op: ir.Operation, given: list[Tensor]) -> list[Tensor]:
    split, joined = number(op, "split_dimension"), number(op, "concat_dimension")
    return [
        concatenate([part(x, split, i, len(given)) for x in given], joined)
        for i in range(len(given))
    ]


COLLECTIVES: dict[str, Callable[[ir.Operation, list[Tensor]], list[Tensor]]] = {
    "stablehlo.all_reduce": _all_reduce,
    "stablehlo.reduce_scatter": _reduce_scatter,
    "stablehlo.all_gather": _all_gather,
    "stablehlo.all_to_all": _all_to_all,
    "stablehlo.collective_broadcast": lambda op, given: [given[0]] * len(given),
}
