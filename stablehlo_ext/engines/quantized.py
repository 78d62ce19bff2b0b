"""Quantized types as integers and plain arithmetic, by StableHLO's own passes."""

from __future__ import annotations

import re

from stablehlo_ext._bindings import ir
from stablehlo_ext.core.bytecode import to_bytecode
from stablehlo_ext.core.context import entered, make_ir_context
from stablehlo_ext.core.diagnostics import DiagnosticError
from stablehlo_ext.core.isolation import run_isolated
from stablehlo_ext.core.operations import blocks, find_ops
from stablehlo_ext.rewrites.driver import run_passes

_PASSES = """func.func(stablehlo-legalize-quant-to-math,chlo-legalize-to-stablehlo,canonicalize,
shape-legalize-to-stablehlo,stablehlo-canonicalize-dynamism,canonicalize)"""


def storage_type(type: ir.Type) -> str | None:
    """How a quantized tensor's integers are spelled. The bindings have no class for its element."""
    element = str(type.element_type) if isinstance(type, ir.ShapedType) else ""
    found = re.match(r"!quant\.uniform<(u|ui|i|si)([0-9]+)", element)
    return found and f"{'ui' if found[1][0] == 'u' else 'i'}{found[2]}"


def without_quantization(module: ir.Module) -> ir.Module:
    types = {
        value.type
        for op in find_ops(module.operation)
        for value in (*op.results, *[a for block in blocks(op) for a in block.arguments])
    }
    if not any(map(storage_type, types)):
        return module
    lowered = run_isolated("StableHLO's quantization pass", _lower, to_bytecode(module.operation))
    return ir.Module.parse(lowered, module.context)


def _lower(bytecode: bytes) -> bytes:
    """Runs in the child process."""
    with entered(make_ir_context()):
        module = ir.Module.parse(bytecode)
        try:
            run_passes(module, _PASSES)
        except DiagnosticError as error:
            raise ValueError(f"cannot lower the quantized ops: {error}") from None
        return to_bytecode(module.operation)
