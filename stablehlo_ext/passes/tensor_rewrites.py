"""Writing a rewrite as a function of Tensors."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from stablehlo_ext._bindings import Value, ir
from stablehlo_ext.core.diagnostics import error_at
from stablehlo_ext.core.operations import blocks, terminator
from stablehlo_ext.passes.driver import Rewrite
from stablehlo_ext.tensor.tensor import Tensor
from stablehlo_ext.types.dims import element_type, is_dynamic
from stablehlo_ext.types.dtypes import ir_type_to_dtype


def on_tensors(compute: Callable[..., Sequence[Tensor] | None]) -> Rewrite:
    """Makes a rewrite from a function of the op and its operands as Tensors.

    The function's results are converted to the op's dtypes. An op on values that cannot be
    Tensors, such as quantized ones, stays as it is.
    """

    def rewrite(op: ir.Operation) -> list[Value] | None:
        try:
            dtypes = [ir_type_to_dtype(element_type(result)) for result in op.results]
            operands = list(map(Tensor, op.operands))
        except TypeError:
            return None
        try:
            results = compute(op, *operands)
        except (ValueError, TypeError, IndexError) as error:
            raise error_at(op, "decompose", f"cannot decompose {op.name}: {error}") from error
        if results is None:
            return None
        return [x.astype(dtype).value for x, dtype in zip(results, dtypes, strict=True)]

    return rewrite


def on_static_tensors(compute: Callable[..., Sequence[Tensor] | None]) -> Rewrite:
    """Like `on_tensors`, but an op with a dynamic shape stays as it is."""
    rewrite = on_tensors(compute)
    return lambda op: None if is_dynamic_op(op) else rewrite(op)


def is_dynamic_op(op: ir.Operation) -> bool:
    """Whether an operand or a result of `op` has a dynamic shape."""
    return any(is_dynamic(value.type) for value in (*op.operands, *op.results))


def map_next_state(loop: ir.Operation, function: Callable[[Tensor], Tensor]) -> None:
    """Applies `function` to each part of the state that a loop's body changes. In place."""
    body = blocks(loop)[1]
    last = terminator(body)
    with ir.InsertionPoint(last):
        for i, value in enumerate(list(last.operands)):
            if value != body.arguments[i]:
                last.operands[i] = function(Tensor(value)).value
