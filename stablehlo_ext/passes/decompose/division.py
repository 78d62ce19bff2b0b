"""Integer division that is defined for every input."""

from __future__ import annotations

from stablehlo_ext._bindings import ir
from stablehlo_ext.passes.tensor_rewrites import on_tensors
from stablehlo_ext.tensor.tensor import Tensor, elementwise, full


def _divide_as_xla(op: ir.Operation, a: Tensor, b: Tensor) -> list[Tensor] | None:
    """Divides integers as XLA does: by 0, the quotient is all ones and the remainder is `a`."""
    if a.kind not in "iu":
        return None
    is_zero, ones = b == full((), 0, b.dtype), ~full((), 0, a.dtype)
    # The smallest integer divided by -1 overflows, and XLA wraps it.
    negates = b == (ones if a.kind == "i" else full((), 0, b.dtype))
    divisor = (is_zero | negates).where(full((), 1, b.dtype), b)
    safe = elementwise(op.name.partition(".")[2], a, divisor)
    if op.name == "stablehlo.remainder":
        return [is_zero.where(a, safe)]
    return [is_zero.where(ones, negates.where(-safe, safe))]


SAFE_DIVISION = on_tensors(_divide_as_xla)
