"""LiteRT as a consumer, and its CPU runtime as an engine."""

from __future__ import annotations

from stablehlo_ext._bindings import ir
from stablehlo_ext.consumers.engine import Engine, Program
from stablehlo_ext.consumers.litert.control_flow import LITERT_CONTROL_FLOW
from stablehlo_ext.consumers.litert.converter import compile_to_program, require_litert
from stablehlo_ext.consumers.litert.forms import LITERT_DOT_ALGORITHM, LITERT_FORMS, LITERT_RANKS
from stablehlo_ext.consumers.litert.math import LITERT_MATH
from stablehlo_ext.consumers.litert.prepare import LITERT_PREPARE
from stablehlo_ext.consumers.litert.supported import SUPPORTED, TYPES
from stablehlo_ext.consumers.quantization import LOWER_QUANTIZATION
from stablehlo_ext.core.operations import blocks, terminator
from stablehlo_ext.passes.entry_function import entry_function


class LiteRt(Engine):
    """litert-converter 0.5 and ai-edge-litert 2.4, with the runtime's default CPU delegate."""

    _title = "LiteRT"
    _has_binary = True
    _lowerings = (LITERT_DOT_ALGORITHM,)
    _passes = (
        LOWER_QUANTIZATION,
        LITERT_PREPARE,
        LITERT_FORMS,
        LITERT_MATH,
        LITERT_CONTROL_FLOW,
        LITERT_RANKS,
    )

    def __init__(self) -> None:
        super().__init__("litert", {}, supported=SUPPORTED, types=TYPES)

    def _compile(self, module: ir.Module) -> Program:
        require_litert()
        last = terminator(blocks(entry_function(module))[-1])
        self._check_memory(last, [value.type for value in last.operands])
        return compile_to_program(module)


LITERT = LiteRt()
