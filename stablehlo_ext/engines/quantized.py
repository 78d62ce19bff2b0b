"""Quantized types as integers and plain arithmetic, by StableHLO's own passes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from stablehlo_ext._bindings import ir
from stablehlo_ext.attributes.literals import dense, to_numpy
from stablehlo_ext.core.bytecode import to_bytecode
from stablehlo_ext.core.context import entered, make_ir_context
from stablehlo_ext.core.diagnostics import DiagnosticError
from stablehlo_ext.core.isolation import run_isolated
from stablehlo_ext.core.operations import defined_values, find_ops
from stablehlo_ext.engines.limits import refusal
from stablehlo_ext.ops.symbols import signature_of
from stablehlo_ext.rewrites.driver import change_types, run_passes
from stablehlo_ext.rewrites.entry import convert_signature, entry_function
from stablehlo_ext.rewrites.weights import CONSTANT
from stablehlo_ext.types.dims import dims_of, tensor_type

_PASSES = """func.func(stablehlo-legalize-quant-to-math,chlo-legalize-to-stablehlo,canonicalize,
shape-legalize-to-stablehlo,stablehlo-canonicalize-dynamism,canonicalize)"""


def storage_type(type: ir.Type) -> str | None:
    """How a quantized tensor's integers are spelled. The bindings have no class for its element."""
    element = str(type.element_type) if isinstance(type, ir.ShapedType) else ""
    found = re.match(r"!quant\.uniform<(u|ui|i|si)([0-9]+)", element)
    return found and f"{'ui' if found[1][0] == 'u' else 'i'}{found[2]}"


def stored(type: Any) -> Any:
    """A quantized tensor as its integers, and any other type as it is."""
    storage = storage_type(type)
    if storage is None:
        return type
    return tensor_type(dims_of(type) or (), ir.Type.parse(storage, type.context))


def without_quantization(module: ir.Module) -> ir.Module:
    types = {value.type for op in find_ops(module.operation) for value in defined_values(op)}
    if not any(map(storage_type, types)):
        return module
    signature = signature_of(entry_function(module))
    inputs, results = (list(map(stored, side)) for side in (signature.inputs, signature.results))
    if any(map(_is_unsigned, types)):
        _widen_unsigned(module)
    lowered = run_isolated("StableHLO's quantization pass", _lower, to_bytecode(module.operation))
    module = ir.Module.parse(lowered, module.context)
    convert_signature(entry_function(module), inputs, results)
    return module


def _is_unsigned(type: ir.Type) -> bool:
    return (storage_type(type) or "").startswith("u")


def check_storage(ops: Sequence[ir.Operation]) -> None:
    for op in ops:
        for type in filter(_is_unsigned, (value.type for value in (*op.operands, *op.results))):
            if op.name == "stablehlo.bitcast_convert" or _bits(type) > 8:
                raise refusal(op, "StableHLO's quantization pass", f" on {type}")


def _widen_unsigned(module: ir.Module) -> None:
    """The pass reads all storage as signed, so these get 16 bits and the limits that they had."""
    ops = find_ops(module.operation)
    check_storage(ops)
    for op in ops:
        if op.name == CONSTANT and _is_unsigned(op.result.type):
            integers = to_numpy(op.attributes["value"]).astype(np.int16)
            op.attributes["value"] = dense(integers & (2 ** _bits(op.result.type) - 1))
    change_types(ops, _widened)


def _bits(type: ir.Type) -> int:
    return int(ir.IntegerType(stored(type).element_type).width)


def _widened(type: ir.Type) -> ir.Type:
    if not _is_unsigned(type):
        return type
    limits = f"<0:{2 ** _bits(type) - 1}>"
    text = re.sub(r"(?<=uniform<)ui?[0-9]+(<.*?>)?", lambda m: f"i16{m[1] or limits}", str(type))
    return ir.Type.parse(text, type.context)


def _lower(bytecode: bytes) -> bytes:
    """Runs in the child process."""
    with entered(make_ir_context()):
        module = ir.Module.parse(bytecode)
        try:
            run_passes(module, _PASSES)
        except DiagnosticError as error:
            raise ValueError(f"cannot lower the quantized ops: {error}") from None
        return to_bytecode(module.operation)
