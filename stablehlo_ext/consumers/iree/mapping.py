"""Emitting a long elementwise formula as one op."""

from __future__ import annotations

from collections.abc import Callable

from stablehlo_ext._bindings import ir, stablehlo
from stablehlo_ext.tensor.extents import type_for
from stablehlo_ext.tensor.tensor import Tensor, from_value


def map_elements(function: Callable[..., Tensor], *operands: Tensor) -> Tensor:
    """Applies a function of scalars to operands of one shape, as the body of a `stablehlo.map`.

    IREE makes one loop of a `map`. Of the same ops on whole tensors it can make a dozen, which
    take 20 times as long.
    """
    first = operands[0]
    if not first.ndim:
        return function(*operands)
    op = stablehlo.MapOp(first.type, [x.value for x in operands], list(range(first.ndim)))
    body = op.regions[0].blocks.append(*[type_for((), x.dtype) for x in operands])
    with ir.InsertionPoint(body):
        result = function(*map(Tensor, body.arguments))
        stablehlo.return_([result.value])
    op.result.set_type(type_for(first.shape, result.dtype))
    return from_value(op.result, first.shape)
