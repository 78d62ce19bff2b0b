"""Integer powers for exponents of any size."""

from __future__ import annotations

from stablehlo_ext._bindings import ir
from stablehlo_ext.attributes.literals import constant_integers
from stablehlo_ext.passes.tensor_rewrites import on_tensors
from stablehlo_ext.tensor.tensor import Tensor, elementwise
from stablehlo_ext.types.dtypes import element_info

_EXPONENT_BITS = 6  # As many as the `power` of XLA and of IREE reads.


def integer_power(base: Tensor, exponent: Tensor) -> Tensor:
    """Raises to an integer power by repeated squaring. The result wraps around."""
    bits = element_info(base.dtype).bits
    if bits <= _EXPONENT_BITS:
        return elementwise("power", base, exponent)
    result, square = (exponent & 1 == 1).where(base, 1), base
    for bit in range(1, bits - 2):
        square = square * square
        result = ((exponent >> bit) & 1 == 1).where(result * square, result)
    # The higher bits multiply by 1 if the base is odd, and by 0 if it is even.
    vanishes = (base & 1 == 0) & (exponent >= bits)
    # A negative power is a fraction that rounds to 0, unless the base is 1 or -1.
    return (vanishes | (exponent < 0) & (abs(base) != 1)).where(0, result)


def _for_any_exponent(op: ir.Operation, base: Tensor, exponent: Tensor) -> list[Tensor] | None:
    known = constant_integers(exponent.value) if base.kind in "iu" else None
    if base.kind not in "iu" or (known and 0 <= min(known) <= max(known) < 2**_EXPONENT_BITS):
        return None
    return [integer_power(base, exponent)]


INTEGER_POWER = on_tensors(_for_any_exponent)
