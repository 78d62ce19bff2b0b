"""Ops that change no value, and that IREE can neither see through nor remove.

Each has a marker, by which `specialize` removes it again. Saved modules hold the markers.
"""

from __future__ import annotations

from collections.abc import Callable

from stablehlo_ext._bindings import Value, ir
from stablehlo_ext.core.context import enclosing_op
from stablehlo_ext.core.operations import nearest_module
from stablehlo_ext.ops.functions import function, unused_name
from stablehlo_ext.ops.shape_operands import cast
from stablehlo_ext.tensor.tensor import Tensor, full
from stablehlo_ext.types.dims import dims_of, element_type, is_dynamic

BARRIER = "stablehlo.optimization_barrier"
FUSION_BARRIER = "stablehlo_ext.apart"  # Marks a barrier.
OWN_BUFFER = "stablehlo_ext.own_buffer"  # Marks a call that returns a copy of its first operand.
_KEEP = "keep_alive"


def is_numeric_tensor(value: Value) -> bool:
    """Whether `value` is a ranked tensor that these functions can copy."""
    kinds = ir.IntegerType, ir.FloatType, ir.ComplexType
    return dims_of(value.type) is not None and isinstance(element_type(value), kinds)


def barrier(*values: Value) -> ir.Operation:
    """Creates a barrier on static tensors. IREE keeps all of it if any result is used."""
    types = [value.type for value in values]
    return ir.Operation.create(BARRIER, types, list(values), {FUSION_BARRIER: ir.UnitAttr.get()})


def _copy(value: Value, never: Value) -> Value:
    x = Tensor(value)
    return cast(Tensor(never).where(full((), 0, x.dtype), x).value, value.type)


def copy_to_own_buffer(value: Value, never: Value) -> Value:
    """Returns a copy in an allocation of its own. `never` is a false scalar, unknown to IREE."""
    return _call_outlined("own_buffer", _copy, value, never)


def keep_alive(*values: Value) -> None:
    """Creates a call that reads `values` and does nothing."""

    def body(flag: Value, *given: Value) -> Value:
        static = [(Tensor(v) != 0).any().value if is_dynamic(v.type) else v for v in given]
        hidden: Value = barrier(flag, *static).results[0]
        return hidden

    _call_outlined(_KEEP, body, full((), False, bool).value, *values)


def is_keep_alive(op: ir.Operation) -> bool:
    """Whether `keep_alive` has made `op`."""
    callee = op.attributes["callee"] if OWN_BUFFER in op.attributes else None
    return isinstance(callee, ir.FlatSymbolRefAttr) and callee.value.startswith(_KEEP)


def _call_outlined(stem: str, body: Callable[..., Value], *operands: Value) -> Value:
    """Calls `body` as a function of its own, since the refiner gives a function one shape."""
    name = unused_name(nearest_module(enclosing_op()) or enclosing_op(), stem)
    callee = function(name, [value.type for value in operands], public=False)(body)
    for spelling in ("no_inline", "noinline"):  # MLIR's, and IREE's.
        callee.attributes[spelling] = ir.UnitAttr.get()
    attributes = {"callee": ir.FlatSymbolRefAttr.get(name), OWN_BUFFER: ir.UnitAttr.get()}
    return ir.Operation.create("func.call", [operands[0].type], list(operands), attributes).result
