"""Applying a region that was written for scalars to whole tensors."""

from __future__ import annotations

from collections.abc import Sequence

from stablehlo_ext._bindings import Value, ir
from stablehlo_ext.attributes.values import attributes_of
from stablehlo_ext.core.operations import blocks, terminator
from stablehlo_ext.ops.symbols import Symbols, callee_names
from stablehlo_ext.tensor.tensor import Tensor, as_tensor, elementwise, emit
from stablehlo_ext.types.dims import dims_of, element_type
from stablehlo_ext.types.dtypes import ir_type_to_dtype

ELEMENTWISE = frozenset(
    f"stablehlo.{name}"
    for name in """abs add and atan2 bitcast_convert cbrt ceil clamp compare complex convert cosine
    count_leading_zeros divide exponential exponential_minus_one floor imag is_finite log
    log_plus_one logistic maximum minimum multiply negate not or popcnt power real reduce_precision
    remainder round_nearest_afz round_nearest_even rsqrt select shift_left shift_right_arithmetic
    shift_right_logical sign sine sqrt subtract tan tanh xor""".split()
)
_UNCHANGED = ("stablehlo.reshape", "stablehlo.broadcast_in_dim")


def can_vectorize(block: ir.Block) -> bool:
    """Whether `block`, with the functions that it calls, has only elementwise ops on scalars."""
    for op in [op.operation for op in block.operations][:-1]:
        if any(dims_of(result.type) != () for result in op.results):
            return False
        if op.name == "func.call":
            if Symbols().callee_error(op, *callee_names(op)) or not can_vectorize(_callee(op)):
                return False
        elif op.name not in (*ELEMENTWISE, *_UNCHANGED, "stablehlo.constant"):
            return False
    return True


def vectorize(block: ir.Block, arguments: Sequence[Tensor]) -> list[Tensor]:
    """Emits the ops of `block` on whole tensors, and returns its results. See `can_vectorize`."""
    known: dict[Value, Tensor] = dict(zip(block.arguments, arguments, strict=True))

    def operands(op: ir.Operation) -> list[Tensor]:
        return [known[value] if value in known else as_tensor(value) for value in op.operands]

    for op in [op.operation for op in block.operations][:-1]:
        if op.name == "func.call":
            results = vectorize(_callee(op), operands(op))
        elif op.name in _UNCHANGED:
            results = operands(op)
        elif op.name == "stablehlo.constant":
            results = [
                emit("constant", (), ir_type_to_dtype(element_type(op.result)), **attributes_of(op))
            ]
        else:
            name, dtype = op.name.partition(".")[2], ir_type_to_dtype(element_type(op.result))
            results = [elementwise(name, *operands(op), dtype=dtype, **attributes_of(op))]
        known.update(zip(op.results, results, strict=True))
    return operands(terminator(block))


def _callee(call: ir.Operation) -> ir.Block:
    return blocks(Symbols().lookup(call, *callee_names(call)) or call)[0]
