"""The scalar bodies of reductions, scatters and sorts."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from stablehlo_ext._bindings import defining_op, ir
from stablehlo_ext.core.operations import blocks, terminator
from stablehlo_ext.ops.functions import inline_block
from stablehlo_ext.tensor.extents import broadcast_shapes
from stablehlo_ext.tensor.indexing import for_loop, index_in_dim, update_slice_in_dim
from stablehlo_ext.tensor.promotion import dtype_limits
from stablehlo_ext.tensor.tensor import Tensor, full
from stablehlo_ext.tensor.vectorize import can_vectorize, vectorize
from stablehlo_ext.types.dims import element_type
from stablehlo_ext.types.dtypes import element_info, ir_type_to_dtype

ASSOCIATIVE = ("add", "multiply", "maximum", "minimum", "and", "or", "xor")


def result_dtypes(op: ir.Operation) -> list[Any]:
    """The dtype of each result of `op`."""
    return [ir_type_to_dtype(element_type(result)) for result in op.results]


def apply_body(op: ir.Operation, arguments: Sequence[Tensor]) -> list[Tensor]:
    """Applies the body of `op` to each element of `arguments`, which are broadcast together.

    A body of elementwise ops is applied to whole tensors, and any other in a loop.
    """
    body, shape = blocks(op)[0], broadcast_shapes(*[x.shape for x in arguments])
    if can_vectorize(body):
        return [x.broadcast_to(shape) for x in vectorize(body, arguments)]
    size = math.prod(shape)
    vectors = [x.broadcast_to(shape).reshape([size]) for x in arguments]

    def step(i: Tensor, *results: Tensor) -> list[Tensor]:
        copy = op.clone(ip=False).operation
        values = inline_block(blocks(copy)[0], [index_in_dim(x, 0, i).value for x in vectors])
        copy.erase()
        pairs = zip(results, map(Tensor, values), strict=True)
        return [update_slice_in_dim(result, 0, i, value[None]) for result, value in pairs]

    dtypes = [ir_type_to_dtype(element_type(value)) for value in terminator(body).operands]
    results = for_loop(0, size, step, *[full([size], 0, dtype) for dtype in dtypes])
    return [x.reshape(shape) for x in results]


def combiner_of(op: ir.Operation) -> str | None:
    """What the body of a reduction or a scatter does with its two arguments.

    It is the name of its one op, such as `add`, or `store` if it returns the second half of its
    arguments. For any other body it is None.
    """
    body = blocks(op)[0]
    arguments, returned = list(body.arguments), list(terminator(body).operands)
    if returned == arguments[len(returned) :]:
        return "store"
    inner = defining_op(returned[0])
    if len(returned) > 1 or len(body.operations) != 2 or inner is None:
        return None
    name, operands = inner.name.removeprefix("stablehlo."), list(inner.operands)
    is_swapped = name in ASSOCIATIVE and operands == arguments[::-1]
    return name if operands == arguments or is_swapped else None


def identity_of(name: str, dtype: Any) -> Any:
    """The number that the op `name`, one of `ASSOCIATIVE`, leaves any other unchanged with."""
    if name in ("maximum", "minimum"):
        return dtype_limits(dtype)[name == "minimum"]
    if name == "and":
        return -1 if element_info(dtype).kind == "i" else dtype_limits(dtype)[1]
    return int(name == "multiply")
