"""The two engines that run a static module, with a way around each one's known faults.

Both change the module that they are given.
"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import ir, stablehlo
from stablehlo_ext.attributes.literals import dense, to_numpy
from stablehlo_ext.core.bytecode import to_bytecode
from stablehlo_ext.core.context import entered, make_ir_context
from stablehlo_ext.core.diagnostics import capture
from stablehlo_ext.core.operations import CUSTOM_CALL, blocks, find_ops
from stablehlo_ext.ops.adaptor import target_of
from stablehlo_ext.ops.symbols import symbol_of
from stablehlo_ext.transforms.entry import functions_of
from stablehlo_ext.transforms.isolation import run_isolated
from stablehlo_ext.transforms.rewriting import (
    before,
    cast,
    compare_in_total_order,
    replace,
    retype,
    run_passes,
    with_element,
)
from stablehlo_ext.types.dims import element_type

if TYPE_CHECKING:
    from numpy.typing import NDArray

_TRY_XLA = 'try engine="xla"'
_NOT_INTERPRETED = {CUSTOM_CALL, "stablehlo.rng", "stablehlo.rng_bit_generator"}


def run_on_xla(module: ir.Module, inputs: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
    for function in functions_of(module):
        if not blocks(function):  # XLA would crash.
            raise ValueError(f"@{symbol_of(function)} is only declared, and has no body to run")
    for op in find_ops(module.operation, {"stablehlo.rng_bit_generator"}):
        # XLA gives unsigned bits, whatever type was declared.
        bits = op.results[1]
        element: Any = element_type(bits)
        unsigned = with_element(bits, ir.IntegerType.get_unsigned(element.width))
        retype(bits, unsigned, "stablehlo.bitcast_convert")
    try:
        return _bindings.run_on_xla(to_bytecode(module.operation), inputs)
    except RuntimeError as error:
        raise ValueError(f"XLA cannot run the module: {error}") from None


def interpret(module: ir.Module, inputs: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
    for op in find_ops(module.operation, _NOT_INTERPRETED):
        name = f"{op.name} @{target_of(op)}" if op.name == CUSTOM_CALL else op.name
        raise ValueError(f"the interpreter cannot run {name}; {_TRY_XLA}")
    run_passes(module, "func.func(stablehlo-legalize-deprecated-ops{fail-on-unused=false})")
    for op in find_ops(module.operation, _WORKAROUNDS):
        with before(op):
            _WORKAROUNDS[op.name](op)
    try:
        return run_isolated(
            "the interpreter", _run_interpreter, to_bytecode(module.operation), inputs
        )
    except ValueError as error:
        cause = str(error)
        if "unsupported" in cause.lower() and (culprit := re.search(r"stablehlo\.\w+", cause)):
            cause = f"the interpreter cannot run {culprit[0]}"
        if "SIGFPE" in cause:
            cause += ": an integer stablehlo.divide or stablehlo.remainder by zero"
        raise type(error)(f"{cause}; {_TRY_XLA}") from None


def _honour_total_order(compare: ir.Operation) -> None:
    attributes = compare.attributes
    if "compare_type" in attributes and "TOTALORDER" in str(attributes["compare_type"]):
        lhs, rhs = compare.operands
        replace(compare, [compare_in_total_order(lhs, rhs, attributes["comparison_direction"])])


def _copy_inputs(scatter: ir.Operation) -> None:
    """Before jaxlib 0.12 the interpreter scatters in place, which later users of an input see."""
    for i in range(len(scatter.results)):
        scatter.operands[i] = stablehlo.reshape(scatter.operands[i].type, scatter.operands[i])


def _accumulate_in_f32(product: ir.Operation) -> None:
    """The interpreter sums in the result's type, so 600 ones in bf16 would make 256."""
    elements = [element_type(value) for value in (*product.operands, product.result)]
    if all(isinstance(element, ir.FloatType) and element.width < 32 for element in elements):
        for i, operand in enumerate(product.operands):
            product.operands[i] = cast(operand, with_element(operand, ir.F32Type.get()))
        retype(product.result, with_element(product.result, ir.F32Type.get()))


_WORKAROUNDS = {
    "stablehlo.compare": _honour_total_order,
    "stablehlo.convolution": _accumulate_in_f32,
    "stablehlo.dot_general": _accumulate_in_f32,
    "stablehlo.scatter": _copy_inputs,
}


def _run_interpreter(bytecode: bytes, inputs: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
    """Runs in the child process."""
    context = make_ir_context()
    with entered(context), capture(context) as found, contextlib.suppress(ValueError):
        results = stablehlo.eval_module(ir.Module.parse(bytecode), list(map(dense, inputs)))
        return list(map(to_numpy, results))
    raise ValueError(f"the interpreter failed: {'; '.join(d.message for d in found)}")
