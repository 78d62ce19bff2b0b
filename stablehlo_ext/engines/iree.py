"""IREE's compiler and its CPU runtime."""

from __future__ import annotations

import importlib
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import ir
from stablehlo_ext.core.diagnostics import Diagnostic, VerificationError, with_source
from stablehlo_ext.core.operations import CUSTOM_CALL, blocks, find_ops, terminator
from stablehlo_ext.core.progress import announced
from stablehlo_ext.core.text import harmless
from stablehlo_ext.engines.iree_math import IREE_MATH
from stablehlo_ext.engines.limits import (
    Program,
    check_elements,
    check_memory,
    check_runs_here,
    refusal,
)
from stablehlo_ext.engines.waiting import interruptibly
from stablehlo_ext.rewrites.driver import rewrite
from stablehlo_ext.rewrites.entry import convert_signature, entry_function
from stablehlo_ext.types.dims import element_type, with_element
from stablehlo_ext.types.dtypes import (
    dtype_to_ir_type,
    element_info,
    ir_type_to_dtype,
    is_numpys_own,
)

_NAME = "IREE"
_FLAGS = [
    "--iree-llvmcpu-target-cpu=host",  # With `generic`, some functions fail to link.
    "--iree-input-demote-f64-to-f32=false",
    "--iree-opt-const-eval=false",  # It fails on complex constants.
]
_PLACE = "stablehlo-op"


def _iree(name: str) -> Any:
    try:
        return importlib.import_module(f"iree.{name}")
    except ImportError as error:
        raise ImportError(
            "this needs IREE: run `pip install iree-base-compiler iree-base-runtime`, "
            "or install the `iree` extra"
        ) from error


def check_iree_elements(ops: Sequence[ir.Operation]) -> None:
    check_elements(ops, _NAME, lambda row: row.bits >= 8 or row.kind == "b", '; try engine="xla"')


def prepare_iree(module: ir.Module) -> Program:
    """Compiles a decomposed module, whose shapes may be dynamic, and changes it."""
    compiler, runtime = _iree("compiler"), _iree("runtime")
    ops, main = find_ops(module.operation), entry_function(module)
    check_runs_here(ops, _NAME)
    check_iree_elements(ops)
    for op in ops:
        if op.name in (CUSTOM_CALL, "stablehlo.rng"):
            raise refusal(op, _NAME, '; try engine="xla"')
    last = terminator(blocks(main)[-1])
    check_memory(last, _NAME, [value.type for value in last.operands])
    dtypes = [ir_type_to_dtype(element_type(value)) for value in last.operands]
    rewrite(module, IREE_MATH)
    _pass_numpys_own_dtypes(main)
    places = _number_ops(module)
    text = module.operation.get_asm(binary=True, enable_debug_info=True, assume_verified=True)
    try:
        with announced("compiling with IREE"):
            binary = compiler.compile_str(
                text, input_type="stablehlo", target_backends=["llvm-cpu"], extra_args=_FLAGS
            )
    except compiler.CompilerToolError as error:
        raise _named_failure(str(error), places, module) from None
    function = runtime.load_vm_flatbuffer(binary, driver="local-task").main

    def call(inputs: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
        found = function(*[np.array(x, _carrier(x.dtype), order="C", copy=None) for x in inputs])
        results = [] if found is None else found if isinstance(found, (tuple, list)) else [found]
        # An unsigned result comes as a signed one, and converting it keeps the bits.
        return [
            np.array(x.to_host()).astype(t, copy=False)
            for x, t in zip(results, dtypes, strict=True)
        ]

    def run(inputs: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
        try:
            with announced("running on IREE"):
                return interruptibly(lambda: call(inputs))
        except (RuntimeError, ValueError, IndexError) as error:
            raise ValueError(harmless(f"IREE cannot run the module: {error}")) from None

    return run


def _carrier(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return (
        dtype if is_numpys_own(dtype) or element_info(dtype).kind != "f" else np.dtype(np.float32)
    )


def _pass_numpys_own_dtypes(main: ir.Operation) -> None:
    """IREE's runtime takes few others, so a narrow float goes in and out as f32."""

    def carried(value: Any) -> ir.Type:
        return with_element(
            value, dtype_to_ir_type(_carrier(ir_type_to_dtype(element_type(value))))
        )

    sides = blocks(main)[0].arguments, terminator(blocks(main)[-1]).operands
    convert_signature(main, *([carried(value) for value in side] for side in sides))


def _number_ops(module: ir.Module) -> list[tuple[str, ir.Location]]:
    """Makes each op's position in the list its line, which IREE quotes in its errors."""
    ops = find_ops(module.operation)
    places = [(op.name, op.location) for op in ops]
    for i, op in enumerate(ops if _bindings.CAN_MOVE_OP_LOCATIONS else ()):
        op.location = ir.Location.file(_PLACE, i, 1)
    return places


def _named_failure(
    report: str, places: list[tuple[str, ir.Location]], module: ir.Module
) -> ValueError:
    found = re.search(rf"{_PLACE}:([0-9]+):1: error: (.*)", report)
    if found is None:
        said = re.search(r"error: .*|Assertion .*|Error code: .*", report)
        return ValueError(
            harmless(f"IREE cannot compile the module: {said[0] if said else report[:500]}")
        )
    name, location = places[int(found[1])]
    failure = Diagnostic(
        "error", "evaluate", f"IREE cannot compile {name}: {found[2][:500]}", location
    )
    return VerificationError(diagnostics=with_source([failure], module.operation))
