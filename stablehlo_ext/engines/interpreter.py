"""StableHLO's reference interpreter, with a way around each of its known faults."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stablehlo_ext._bindings import Value, ir, stablehlo
from stablehlo_ext.attributes.literals import dense, named_attribute, to_numpy
from stablehlo_ext.core.bytecode import to_bytecode
from stablehlo_ext.core.context import entered, make_ir_context
from stablehlo_ext.core.diagnostics import capture
from stablehlo_ext.core.operations import CUSTOM_CALL, blocks, find_ops, key_of, terminator
from stablehlo_ext.dynamic.sorting import compare_in_total_order
from stablehlo_ext.engines.isolation import run_isolated
from stablehlo_ext.ops.sizes import cast
from stablehlo_ext.rewrites.driver import Rewrites, retype, rewrite, run_passes
from stablehlo_ext.rewrites.entry import entry_function, set_returned
from stablehlo_ext.types.dims import element_type, with_element
from stablehlo_ext.types.dtypes import ir_type_to_dtype

_TRY_XLA = 'try engine="xla"'
_NOT_INTERPRETED = {CUSTOM_CALL, "stablehlo.rng", "stablehlo.rng_bit_generator"}


def interpret(module: ir.Module, inputs: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
    """Runs a static module, and changes it."""
    for op in find_ops(module.operation, _NOT_INTERPRETED):
        name = f"{op.name} {key_of(op)}" if op.name == CUSTOM_CALL else op.name
        raise ValueError(f"the interpreter cannot run {name}; {_TRY_XLA}")
    run_passes(module, "func.func(stablehlo-legalize-deprecated-ops{fail-on-unused=false})")
    rewrite(module, _WORKAROUNDS)
    complex_dtypes = _return_complex_in_parts(entry_function(module))
    bytecode = to_bytecode(module.operation)
    try:
        parts = iter(run_isolated("the interpreter", _run_interpreter, bytecode, inputs))
    except ValueError as error:
        cause = str(error)
        if "unsupported" in cause.lower() and (culprit := re.search(r"stablehlo\.\w+", cause)):
            cause = f"the interpreter cannot run {culprit[0]}"
        if "SIGFPE" in cause:
            cause += ": an integer stablehlo.divide or stablehlo.remainder by zero"
        raise type(error)(f"{cause}; {_TRY_XLA}") from None
    return [
        next(parts)
        if dtype is None
        else np.stack([next(parts), next(parts)], -1).view(dtype)[..., 0]
        for dtype in complex_dtypes
    ]


def _return_complex_in_parts(main: ir.Operation) -> list[np.dtype[Any] | None]:
    """The bindings crash when they return a complex literal. Gives each complex result's dtype."""
    last, returned, dtypes = terminator(blocks(main)[-1]), list[Value](), []
    with last.location, ir.InsertionPoint(last):
        for value in last.operands:
            is_complex = isinstance(element := element_type(value), ir.ComplexType)
            returned += [stablehlo.real(value), stablehlo.imag(value)] if is_complex else [value]
            dtypes.append(ir_type_to_dtype(element) if is_complex else None)
    set_returned(main, returned)
    return dtypes


def _honour_total_order(compare: ir.Operation) -> list[Value] | None:
    if "TOTALORDER" not in str(named_attribute(compare, "compare_type")):
        return None
    lhs, rhs = compare.operands
    return [compare_in_total_order(lhs, rhs, compare.attributes["comparison_direction"])]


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


_WORKAROUNDS: Rewrites = {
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
