"""StableHLO's reference interpreter, in the child process."""

from __future__ import annotations

import contextlib
import functools
import math
import re
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stablehlo_ext._bindings import Value, ir, stablehlo
from stablehlo_ext.attributes.literals import dense, to_numpy
from stablehlo_ext.core.bytecode import to_bytecode
from stablehlo_ext.core.context import entered, make_ir_context
from stablehlo_ext.core.diagnostics import capture
from stablehlo_ext.core.isolation import run_isolated
from stablehlo_ext.core.operations import CUSTOM_CALL, blocks, find_ops, terminator
from stablehlo_ext.core.progress import announced
from stablehlo_ext.core.text import harmless
from stablehlo_ext.engines.limits import (
    Program,
    check_elements,
    check_memory,
    check_runs_here,
    refusal,
)
from stablehlo_ext.engines.workarounds import work_around_faults
from stablehlo_ext.rewrites.driver import numbers
from stablehlo_ext.rewrites.entry import entry_function, set_returned
from stablehlo_ext.rewrites.weights import CONSTANT
from stablehlo_ext.types.dims import element_type
from stablehlo_ext.types.dtypes import ir_type_to_dtype

RUN_PARALLEL = "interpreter.run_parallel"
_NAME, _TRY_XLA = "the interpreter", '; try engine="xla"'
_NOT_INTERPRETED = (CUSTOM_CALL, "stablehlo.rng", "stablehlo.async_start", "stablehlo.async_done")
# Operations on single numbers. The interpreter does some millions in a second.
MUCH_WORK = 50_000_000


def prepare_interpreter(
    module: ir.Module, *, probe_folder: str = "", like_upstream: bool = False
) -> Program:
    """Makes a static module ready, and changes it. `interpreter.probe` writes to the folder."""
    ops = find_ops(module.operation)
    if all(op.name != RUN_PARALLEL for op in ops):
        check_runs_here(ops, _NAME)
    check_elements(ops, _NAME, lambda row: row.hlo not in (None, "u1"), "")
    for op in ops:
        if op.name in _NOT_INTERPRETED:
            raise refusal(op, _NAME, _TRY_XLA)
        check_memory(op, _NAME, op.results.types)
    if (work := sum(map(_work, ops))) > MUCH_WORK:
        warnings.warn(
            f"the reference interpreter is slow, and this module needs about {work:.0e} "
            'operations, which may take minutes: engine="xla" and engine="iree" are far faster',
            RuntimeWarning,
            stacklevel=2,
        )
    work_around_faults(module, like_upstream=like_upstream)
    complex_dtypes = _return_complex_in_parts(entry_function(module))
    return functools.partial(
        _interpret, to_bytecode(module.operation), complex_dtypes, probe_folder
    )


def _work(op: ir.Operation) -> int:
    """An estimate, in which a loop's body counts once."""

    def count(value: Value) -> int:
        return math.prod(value.type.shape) if isinstance(value.type, ir.RankedTensorType) else 0

    work = max(
        map(count, [*op.results, *op.operands] if len(op.regions) else op.results), default=0
    )
    if op.name == "stablehlo.dot_general":
        axes = stablehlo.DotDimensionNumbers(op.attributes["dot_dimension_numbers"])
        return work * math.prod(
            op.operands[0].type.shape[i] for i in axes.lhs_contracting_dimensions
        )
    if op.name == "stablehlo.convolution":
        roles = stablehlo.ConvDimensionNumbers(op.attributes["dimension_numbers"])
        features = op.operands[1].type.shape[roles.kernel_output_feature_dimension]
        return work * count(op.operands[1]) // max(int(features), 1)
    if op.name == "stablehlo.reduce_window":
        return count(op.results[0]) * math.prod(numbers(op, "window_dimensions"))
    return 0 if op.name == CONSTANT else work


def _interpret(
    bytecode: bytes,
    complex_dtypes: list[np.dtype[Any] | None],
    probe_folder: str,
    inputs: Sequence[NDArray[Any]],
) -> list[NDArray[Any]]:
    try:
        with announced("running on the reference interpreter"):
            parts = iter(run_isolated(_NAME, _run_interpreter, bytecode, inputs, probe_folder))
    except ValueError as error:
        cause = str(error)
        if "unsupported" in cause.lower() and (culprit := re.search(r"stablehlo\.\w+", cause)):
            cause = f"{_NAME} cannot run {culprit[0]}"
        raise type(error)(harmless(cause) + _TRY_XLA) from None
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
