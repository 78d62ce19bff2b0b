"""StableHLO's reference interpreter, in the child process."""

from __future__ import annotations

import contextlib
import functools
import re
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stablehlo_ext._bindings import Value, ir, stablehlo
from stablehlo_ext.attributes.literals import dense, to_numpy
from stablehlo_ext.consumers.engine import ONLY_IN_XLA, Engine, Program
from stablehlo_ext.consumers.interpreter.work import estimate_work
from stablehlo_ext.consumers.interpreter.workarounds import (
    INTERPRETER_LIKE_XLA,
    INTERPRETER_WORKAROUNDS,
)
from stablehlo_ext.consumers.names import always
from stablehlo_ext.consumers.quantization import LOWER_QUANTIZATION
from stablehlo_ext.core.bytecode import to_bytecode
from stablehlo_ext.core.context import entered, make_ir_context
from stablehlo_ext.core.diagnostics import capture
from stablehlo_ext.core.escaping import escape_controls
from stablehlo_ext.core.isolation import run_isolated
from stablehlo_ext.core.operations import blocks, find_ops, terminator
from stablehlo_ext.core.progress import show_progress
from stablehlo_ext.passes.entry_function import entry_function, set_returned
from stablehlo_ext.types.dims import element_type
from stablehlo_ext.types.dtypes import ElementType, ir_type_to_dtype

RUN_PARALLEL = "interpreter.run_parallel"
_NAME, _TRY_XLA = "the interpreter", '; try engine="xla"'

# In scalar operations, of which the interpreter does a few million in a second.
MUCH_WORK = 50_000_000


class Interpreter(Engine):
    """The reference interpreter. `interpreter.probe` writes to `probe_folder`.

    With `like_upstream`, it keeps the departures from XLA that StableHLO's own tests expect. With
    `is_parallel`, it takes the collectives of a module that runs several programs at once.
    """

    _title = _NAME

    def __init__(
        self, *, probe_folder: str = "", like_upstream: bool = False, is_parallel: bool = False
    ) -> None:
        super().__init__("interpreter", ONLY_IN_XLA)
        self._supported = dict.fromkeys(["interpreter.probe", RUN_PARALLEL], always)
        if is_parallel:
            self._unsupported = ONLY_IN_XLA
        self._probe_folder = probe_folder
        self._passes = [LOWER_QUANTIZATION, INTERPRETER_WORKAROUNDS]
        self._passes += [] if like_upstream else [INTERPRETER_LIKE_XLA]

    def _has_element(self, element: ElementType) -> bool:
        return element.hlo not in (None, "u1")

    def _compile(self, module: ir.Module) -> Program:
        for op in find_ops(module.operation):
            self._check_memory(op, op.results.types)
        if (work := estimate_work(module)) > MUCH_WORK:
            warnings.warn(
                f"the reference interpreter is slow, and this module needs about {work:.0e} "
                'operations, which may take minutes: engine="xla" and engine="iree" are far faster',
                RuntimeWarning,
                stacklevel=2,
            )
        complex_dtypes = _return_complex_in_parts(entry_function(module))
        bytecode = to_bytecode(module.operation)
        return functools.partial(_interpret, bytecode, complex_dtypes, self._probe_folder)


INTERPRETER = Interpreter()


def _interpret(
    bytecode: bytes,
    complex_dtypes: list[np.dtype[Any] | None],
    probe_folder: str,
    inputs: Sequence[NDArray[Any]],
) -> list[NDArray[Any]]:
    try:
        with show_progress("running on the reference interpreter"):
            parts = iter(run_isolated(_NAME, _run_interpreter, bytecode, inputs, probe_folder))
    except ValueError as error:
        cause = str(error)
        if "unsupported" in cause.lower() and (culprit := re.search(r"stablehlo\.\w+", cause)):
            cause = f"{_NAME} cannot run {culprit[0]}"
        raise type(error)(escape_controls(cause) + _TRY_XLA) from None
    return [
        next(parts)
        if dtype is None
        else np.stack([next(parts), next(parts)], -1).view(dtype)[..., 0]
        for dtype in complex_dtypes
    ]


def _return_complex_in_parts(main: ir.Operation) -> list[np.dtype[Any] | None]:
    """Makes `main` return each complex result as two real ones, as the bindings crash on it.

    Returns the dtype of each result that was split, and None for the others.
    """
    last, returned, dtypes = terminator(blocks(main)[-1]), list[Value](), []
    with last.location, ir.InsertionPoint(last):
        for value in last.operands:
            is_complex = isinstance(element := element_type(value), ir.ComplexType)
            returned += [stablehlo.real(value), stablehlo.imag(value)] if is_complex else [value]
            dtypes.append(ir_type_to_dtype(element) if is_complex else None)
    set_returned(main, returned)
    return dtypes


def _run_interpreter(
    bytecode: bytes, inputs: Sequence[NDArray[Any]], probe_folder: str
) -> list[NDArray[Any]]:
    """Runs in the child process."""
    context = make_ir_context()
    context.allow_unregistered_dialects = True
    with entered(context), capture(context) as found, contextlib.suppress(ValueError):
        results = stablehlo.eval_module(
            ir.Module.parse(bytecode), list(map(dense, inputs)), probe_folder
        )
        return list(map(to_numpy, results))
    raise ValueError(f"the interpreter failed: {'; '.join(d.message for d in found)}")
