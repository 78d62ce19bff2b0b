"""XLA's CPU client, in this process."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import ir
from stablehlo_ext.core.bytecode import to_bytecode
from stablehlo_ext.core.operations import blocks
from stablehlo_ext.ops.symbols import symbol_of
from stablehlo_ext.rewrites.driver import retype, rewrite
from stablehlo_ext.rewrites.entry import functions_of
from stablehlo_ext.types.dims import element_type, with_element


def run_on_xla(module: ir.Module, inputs: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
    """Runs a static module, and changes it."""
    for function in functions_of(module):
        if not blocks(function):  # XLA would crash.
            raise ValueError(f"@{symbol_of(function)} is only declared, and has no body to run")
    rewrite(module, {"stablehlo.rng_bit_generator": _unsigned_bits})
    try:
        return _bindings.run_on_xla(to_bytecode(module.operation), inputs)
    except RuntimeError as error:
        raise ValueError(f"XLA cannot run the module: {error}") from None


def _unsigned_bits(op: ir.Operation) -> None:
    """XLA gives unsigned bits, whatever type was declared."""
    element: Any = element_type(op.results[1])
    unsigned = with_element(op.results[1], ir.IntegerType.get_unsigned(element.width))
    retype(op.results[1], unsigned, "stablehlo.bitcast_convert")
