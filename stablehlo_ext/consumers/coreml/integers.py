"""Integer arithmetic that does not rely on wrapping around, which Core ML does not promise."""

from __future__ import annotations

import numpy as np

from stablehlo_ext._bindings import defining_op, ir
from stablehlo_ext.consumers.workaround import Workaround, WorkaroundPass
from stablehlo_ext.passes.decompose.bits import pattern, split_top_bit, with_top_bit
from stablehlo_ext.passes.decompose.bodies import combiner_of
from stablehlo_ext.passes.decompose.choices import splat_of
from stablehlo_ext.passes.emulate.elements import element_names
from stablehlo_ext.passes.tensor_rewrites import on_tensors
from stablehlo_ext.tensor.tensor import Tensor, as_tensor, elementwise

# For each element type, the ops whose emulation lets an i32 overflow. `prod` stands for a reduction
# by `multiply`, `round` for a `convert` from or to a float, and `rotate` for a rotation.
_NARROW = {"power", "prod"}
_HALF = {*_NARROW, "convolution", "dot_general"}
_WORD = {*_HALF, "divide", "multiply", "remainder", "rotate"}
_PAIR = {*_WORD, "abs", "add", "negate", "round", "sign", "subtract"}
_WRAPPING = {
    **dict.fromkeys(["i2", "i4", "i8", "ui2", "ui4", "ui8"], _NARROW),
    "i16": _HALF,
    "ui16": {*_HALF, "multiply"},
    "ui32": _WORD,
    "i64": _PAIR,
    "ui64": _PAIR,
}


def _is_rotation(shift: ir.Operation) -> bool:
    """Whether the bits that a left shift drops are shifted back in, as Threefry does."""
    users = [use.owner.operation for use in shift.result.uses]
    sources = [defining_op(x) for op in users if op.name == "stablehlo.or" for x in op.operands]
    right = [op for op in sources if op is not None and op.name == "stablehlo.shift_right_logical"]
    return any(op.operands[0] == shift.operands[0] for op in right)


def needs_wrapping(op: ir.Operation) -> bool:
    """Whether the emulation of the integers in `op` would let an i32 overflow."""
    name, elements = op.name.removeprefix("stablehlo."), element_names(op)
    if name in ("reduce", "reduce_window", "scatter") and combiner_of(op) == "multiply":
        name = "prod"
    elif name == "convert" and not all(element.startswith(("i", "ui")) for element in elements):
        name = "round"
    elif name == "shift_left" and _is_rotation(op):
        name = "rotate"
    return any(name in _WRAPPING.get(element, ()) for element in elements)


def _unsigned_quotient(op: ir.Operation, a: Tensor, b: Tensor) -> list[Tensor] | None:
    """Shifts or masks, if the divisor is a power of two."""
    divisor = splat_of(b.value) if a.dtype == np.uint32 else None
    if divisor is None or divisor.bit_count() != 1:
        return None
    return [a >> divisor.bit_length() - 1 if op.name == "stablehlo.divide" else a & divisor - 1]


def _unsigned_sum(op: ir.Operation, *operands: Tensor) -> list[Tensor] | None:
    """Adds or subtracts the low 31 bits, and then works out the top bit."""
    if operands[0].dtype != np.uint32:
        return None
    signed = [elementwise("bitcast_convert", x, dtype=np.int32) for x in operands]
    (top_a, a), (top_b, b) = map(split_top_bit, [as_tensor(0, np.int32), *signed][-2:])
    is_sum = op.name == "stablehlo.add"
    top, rest = split_top_bit(a + pattern(a, 2**31) + b if is_sum else a - b)
    result = with_top_bit((~top if is_sum else top) ^ top_a ^ top_b, rest)
    return [elementwise("bitcast_convert", result, dtype=np.uint32)]


def _shift_left(op: ir.Operation, x: Tensor, amount: Tensor) -> list[Tensor] | None:
    """Clears the bits that would overflow first, and sets the sign bit apart."""
    if x.dtype != np.int32:
        return None
    if (known := splat_of(amount.value)) is None:
        in_range, places = (amount >= 0) & (amount < 32), amount.maximum(0).minimum(31)
        limit = pattern(x, 2**31 - 1) >> places
        kept, top = x & limit, (x >> (31 - places)) & 1
        shifted = kept << places.minimum(30)
    else:
        in_range, number = as_tensor(0 <= known < 32), known % 32
        top = (x >> (31 - number)) & 1
        shifted = (x & (2**31 - 1 >> number)) * 2 ** min(number, 30)
    return [in_range.where(with_top_bit(top == 1, shifted), 0)]


_UNCHECKED = "Only a Mac could show what an overflow gives."

COREML_INTEGERS = WorkaroundPass(
    "coreml-integers",
    "Keeps unsigned arithmetic and left shifts from overflowing an i32.",
    [
        Workaround(
            "unsigned_sum",
            "It does not promise that a sum wraps around, as an emulated unsigned one must.",
            "add negate subtract",
            on_tensors(_unsigned_sum),
            no_reproducer=_UNCHECKED,
        ),
        Workaround(
            "unsigned_quotient",
            "It does not promise that a product wraps around, as one in an unsigned division must.",
            "divide remainder",
            on_tensors(_unsigned_quotient),
            no_reproducer=_UNCHECKED,
        ),
        Workaround(
            "shift_left",
            "It does not promise that a product wraps around, as one that stands for a shift must.",
            "shift_left",
            on_tensors(_shift_left),
            no_reproducer=_UNCHECKED,
        ),
    ],
)
