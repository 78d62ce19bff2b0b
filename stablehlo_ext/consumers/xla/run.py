"""XLA's CPU client, in this process."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import ir
from stablehlo_ext.consumers.consumer import Unsupported
from stablehlo_ext.consumers.engine import Engine, Program, cause_of, memory_size
from stablehlo_ext.consumers.names import always
from stablehlo_ext.consumers.quantization import LOWER_QUANTIZATION
from stablehlo_ext.consumers.xla.workarounds import XLA_WORKAROUNDS
from stablehlo_ext.core.bytecode import to_bytecode
from stablehlo_ext.core.escaping import escape_controls
from stablehlo_ext.core.interruptible import interruptibly
from stablehlo_ext.core.operations import CUSTOM_CALL, blocks, target_of, terminator
from stablehlo_ext.core.progress import show_progress
from stablehlo_ext.passes.decompose.deprecated import DEPRECATED
from stablehlo_ext.passes.entry_function import entry_function
from stablehlo_ext.types.dtypes import ElementType

T = TypeVar("T")


def _guarded(doing: str, work: Callable[[], T]) -> T:
    try:
        with show_progress(doing):
            return interruptibly(work)
    except RuntimeError as error:
        raise ValueError(escape_controls(f"XLA cannot run the module: {error}")) from None


class Xla(Engine):
    """XLA's CPU client. It runs a registered kernel in preference to its decomposition."""

    _title, _alternative = "XLA", "interpreter"
    _passes = (LOWER_QUANTIZATION, XLA_WORKAROUNDS)

    def __init__(self) -> None:
        super().__init__(
            "xla", dict.fromkeys([*DEPRECATED, "stablehlo.real_dynamic_slice"], always)
        )
        self._supported = {
            CUSTOM_CALL: lambda op: not cause_of(op) and _bindings.has_cpu_kernel(target_of(op))
        }

    def _find_unsupported(self, ops: Sequence[ir.Operation]) -> list[Unsupported]:
        """XLA compiles some calls that have no registered kernel, so it gets to try them all."""
        return super()._find_unsupported(
            [op for op in ops if op.name != CUSTOM_CALL or cause_of(op)]
        )

    def _has_element(self, element: ElementType) -> bool:
        return element.hlo not in (None, "u1") and element.bits != 6  # It aborts on 6-bit floats.

    def _compile(self, module: ir.Module) -> Program:
        # Other values may be fused away, and never take any memory.
        last = terminator(blocks(entry_function(module))[-1])
        self._check_memory(last, [value.type for value in last.operands])
        bytecode = to_bytecode(module.operation)
        compiled = _guarded("compiling with XLA", lambda: _bindings.XlaProgram(bytecode))
        if compiled.scratch_bytes > memory_size():
            raise ValueError(
                f"XLA needs {compiled.scratch_bytes} bytes for the module's intermediate results, "
                f"and this machine has {memory_size()}"
            )
        return lambda inputs: _guarded("running on XLA", lambda: compiled.run(inputs))


XLA = Xla()
