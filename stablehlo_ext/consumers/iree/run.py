"""IREE as a consumer, and its CPU runtime as an engine."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stablehlo_ext._bindings import ir
from stablehlo_ext.consumers.engine import BinaryProgram, Engine, Program, flag_name
from stablehlo_ext.consumers.iree.buffers import IREE_BUFFERS
from stablehlo_ext.consumers.iree.compiler import compile_to_binary, import_iree
from stablehlo_ext.consumers.iree.complex import IREE_COMPLEX
from stablehlo_ext.consumers.iree.control_flow import IREE_CONTROL_FLOW
from stablehlo_ext.consumers.iree.conversions import IREE_CONVERSIONS
from stablehlo_ext.consumers.iree.fusion_barriers import IREE_FUSION_BARRIERS
from stablehlo_ext.consumers.iree.indexing import IREE_INDEXING
from stablehlo_ext.consumers.iree.math import IREE_MATH
from stablehlo_ext.consumers.iree.narrow_floats import IREE_NARROW_FLOATS
from stablehlo_ext.consumers.iree.reductions import IREE_DOT_ALGORITHM, IREE_REDUCTIONS
from stablehlo_ext.consumers.iree.unsupported import ALSO_UNSUPPORTED, UNSUPPORTED
from stablehlo_ext.consumers.names import Selection
from stablehlo_ext.consumers.quantization import LOWER_QUANTIZATION
from stablehlo_ext.consumers.workaround import WorkaroundPass
from stablehlo_ext.core.escaping import escape_controls
from stablehlo_ext.core.interruptible import interruptibly
from stablehlo_ext.core.isolation import CrashError, run_isolated
from stablehlo_ext.core.operations import blocks, terminator
from stablehlo_ext.core.progress import show_progress
from stablehlo_ext.passes.base import Pass
from stablehlo_ext.passes.entry_function import convert_signature, entry_function
from stablehlo_ext.types.dims import element_type, with_element
from stablehlo_ext.types.dtypes import (
    ElementType,
    dtype_to_ir_type,
    element_info,
    ir_type_to_dtype,
    is_numpys_own,
)

_CPU_FLAGS = "iree-llvmcpu-target-"
_HOST_CPU = "--iree-llvmcpu-target-cpu=host"


class Iree(Engine):
    """IREE 3.14. `flags` are those with which `engine="iree"` compiles."""

    flags = (
        _HOST_CPU,  # With `generic`, some functions fail to link.
        "--iree-input-demote-f64-to-f32=false",
        "--iree-opt-const-eval=false",  # It fails on complex constants.
    )
    _title = "IREE"
    _keeps_markers = _takes_flags = _has_binary = True

    def __init__(
        self, unsupported: Selection, lowerings: Sequence[WorkaroundPass], passes: Sequence[Pass]
    ) -> None:
        super().__init__("iree", unsupported)
        self._lowerings, self._passes = lowerings, passes

    def _has_element(self, element: ElementType) -> bool:
        return element.bits >= 8 or element.kind == "b"

    def _compile(self, module: ir.Module) -> Program:
        last = terminator(blocks(entry_function(module))[-1])
        self._check_memory(last, [value.type for value in last.operands])
        return _compile_and_load(module, self.flags)


IREE = Iree(
    {**UNSUPPORTED, **ALSO_UNSUPPORTED},
    [IREE_DOT_ALGORITHM, IREE_INDEXING],
    [
        LOWER_QUANTIZATION,
        IREE_REDUCTIONS,
        IREE_COMPLEX,
        IREE_NARROW_FLOATS,
        IREE_CONVERSIONS,
        IREE_CONTROL_FLOW,
        IREE_FUSION_BARRIERS,
        IREE_MATH,
        IREE_BUFFERS,
    ],
)
# What `decompose` rewrites for when it is given no consumer. It lacks whatever the interpreter
# lacks too, and gets none of the corrections, which would only slow other compilers down.
DEFAULT_CONSUMER = Iree(UNSUPPORTED, [IREE_INDEXING], [IREE_CONTROL_FLOW, IREE_FUSION_BARRIERS])


def _compile_and_load(module: ir.Module, flags: Sequence[str]) -> BinaryProgram:
    import_iree("runtime")  # If it is missing, say so before a long compilation.
    main = entry_function(module)
    dtypes = [ir_type_to_dtype(element_type(v)) for v in terminator(blocks(main)[-1]).operands]
    _widen_signature(main)
    binary = compile_to_binary(module, flags)
    # Loading waits for the first call, so that a binary for another machine can still be saved.
    loaded = functools.cache(lambda: _load(binary))
    is_for_host = [f for f in flags if flag_name(f).startswith(_CPU_FLAGS)] == [_HOST_CPU]

    def run(inputs: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
        passed = [np.array(x, _passed_dtype(x.dtype), order="C", copy=None) for x in inputs]
        try:
            with show_progress("running on IREE"):
                if is_for_host:
                    results = interruptibly(lambda: _call(loaded(), passed))
                else:  # An instruction that this CPU lacks would kill the process.
                    results = run_isolated("IREE's runtime", _load_and_call, binary, passed)
        except CrashError:
            raise
        except (RuntimeError, ValueError, IndexError) as error:
            raise ValueError(escape_controls(f"IREE cannot run the module: {error}")) from None
        # An unsigned result comes as a signed one, and converting it keeps the bits.
        return [x.astype(dtype, copy=False) for x, dtype in zip(results, dtypes, strict=True)]

    return BinaryProgram(run, binary)


def _load(binary: bytes) -> Any:
    return import_iree("runtime").load_vm_flatbuffer(binary, driver="local-task").main


def _call(function: Any, inputs: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
    found = function(*inputs)
    results = [] if found is None else found if isinstance(found, (tuple, list)) else [found]
    return [np.array(x.to_host()) for x in results]


def _load_and_call(binary: bytes, inputs: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
    return _call(_load(binary), inputs)


def _passed_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return (
        dtype if is_numpys_own(dtype) or element_info(dtype).kind != "f" else np.dtype(np.float32)
    )


def _widen_signature(main: ir.Operation) -> None:
    """Makes `main` take and return f32 for narrow floats, which IREE's runtime cannot pass."""

    def passed(value: Any) -> ir.Type:
        return with_element(
            value, dtype_to_ir_type(_passed_dtype(ir_type_to_dtype(element_type(value))))
        )

    sides = blocks(main)[0].arguments, terminator(blocks(main)[-1]).operands
    convert_signature(main, *([passed(value) for value in side] for side in sides))
