"""Running a module, and recording the values that reach chosen points in it."""

from __future__ import annotations

import functools
import math
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stablehlo_ext._bindings import Value, ir, jaxlib_is_before, parent_of
from stablehlo_ext.consumers.built_in import ENGINES
from stablehlo_ext.consumers.fitting import build
from stablehlo_ext.consumers.interpreter.run import RUN_PARALLEL, Interpreter
from stablehlo_ext.consumers.quantization import storage_type
from stablehlo_ext.core.diagnostics import error_at
from stablehlo_ext.core.operations import CUSTOM_CALL, Root, blocks, find_ops, target_of, terminator
from stablehlo_ext.declarations.registry import Declarations, Kernels, by_target
from stablehlo_ext.ops.custom_call import custom_call
from stablehlo_ext.ops.functions import inline_block
from stablehlo_ext.passes.base import PassOptions
from stablehlo_ext.passes.editing import int_attr, remove_attributes
from stablehlo_ext.passes.entry_function import (
    data_types,
    entry_function,
    flatten_signature,
    functions_of,
    set_returned,
)
from stablehlo_ext.passes.inlining import inline_calls
from stablehlo_ext.passes.refine.size_arguments import size_arguments
from stablehlo_ext.passes.upstream import run_mlir_passes
from stablehlo_ext.tensor.indexing import concatenate, while_loop
from stablehlo_ext.tensor.tensor import Tensor
from stablehlo_ext.transforms.arg_types import check_count, fitted_types
from stablehlo_ext.transforms.programs import decompose_statically, prepare_entry
from stablehlo_ext.transforms.refinement import make_static
from stablehlo_ext.transforms.specialize import single_entry
from stablehlo_ext.types.avals import as_type

_CHOICES = ("stablehlo.case", "stablehlo.if")
_WATCH = "stablehlo_ext.watch"
# The interpreter's probes write only a few types correctly. Each of these holds all of its kind.
_WIDEST = {"b": np.int64, "i": np.int64, "u": np.uint64, "f": np.float64}


class Observation(NamedTuple):
    watch: int
    arrays: list[NDArray[Any]]


def watch(values: Sequence[Value], index: int) -> None:
    """Creates a marker that records `values` each time that the program reaches it.

    The values must have one element type.
    """
    call = custom_call(
        _WATCH, result_types=[], operands=values, has_side_effect=True,
        extra_attributes={"watch": index},
    )  # fmt: skip
    if storage_type(values[0].type):
        cause = f"cannot look at a {values[0].type}: pass it through uniform_dequantize first"
        raise error_at(call.operation, "check", cause)


def run_watched(
    module: ir.Module,
    inputs: Sequence[NDArray[Any]],
    *,
    engine: str,
    kernels: Kernels,
    entry: str | None,
    platform_index: int | None,
) -> tuple[list[NDArray[Any]], list[Observation]]:
    """Runs `module`, and discards it. Returns its results and the observations, in order."""
    # The refiner and the rewrites are for one device, so several go straight to the interpreter.
    parallel = find_ops(module.operation, {RUN_PARALLEL})
    if parallel and engine != "interpreter":
        cause = f"{engine} cannot run {RUN_PARALLEL}: only the interpreter has several devices"
        raise error_at(parallel[0], "evaluate", cause)
    declarations = by_target(kernels)
    if parallel:
        flatten_signature(main := entry_function(module, entry))
    else:
        for op in [op.operation for op in module.body.operations]:
            if op.name != "func.func" and _watches(op):  # Nothing can run it.
                op.erase()
        _inline_watches(module, single_entry(module, entry, platform_index, declarations))
        main = entry_function(module, entry)
    _reject_hidden_watches(module, main, engine, is_parallel=bool(parallel))
    if len(inputs) != len(data_types(main)):
        check_count(main, len(inputs))
    types = [as_type(x, module.context, f"argument {i}") for i, x in enumerate(inputs)]
    types = fitted_types(main, types)
    if not parallel:
        sizes = {i: inputs[i] for i in size_arguments(module, main, declarations)}
        module = make_static(module, types, sizes, PassOptions(declarations))
        module = decompose_statically(module, ENGINES[engine], declarations)
    prepare_entry(module, entry if parallel else None)
    if engine == "interpreter":
        return _run_with_probes(module, inputs, declarations, is_parallel=bool(parallel))
    return _run_with_more_results(module, inputs, engine, declarations)


def _inline_watches(module: ir.Module, main: ir.Operation) -> None:
    """Inlines the functions that hold watches: an older refiner drops a call that it can fold."""
    if len(_watches(module)) > len(_watches(main)):
        run_mlir_passes(module, "func.func(stablehlo-legalize-composite-to-call)")
        for op in [*functions_of(module), *find_ops(module.operation, {"func.call"})]:
            remove_attributes(op, ["no_inline"])
        inline_calls(module)
        run_mlir_passes(module, "symbol-dce")


def _reject_hidden_watches(
    module: ir.Module, main: ir.Operation, engine: str, *, is_parallel: bool
) -> None:
    """Raises an error for a watch in a region or a function where `engine` cannot record it."""
    for call in [call for function in functions_of(module) for call in _watches(function)]:
        parent = parent_of(call)
        while parent is not None and parent.name != "func.func":
            if parent.name not in ("stablehlo.while", *_CHOICES):
                raise error_at(call, "check", f"no check or probe can run inside {parent.name}")
            if engine != "interpreter":
                cause = f"only the interpreter can run a check or a probe, not {engine}"
                raise error_at(call, "check", f"inside {parent.name}, {cause}")
            parent = parent_of(parent)
        if parent != main and (not is_parallel or jaxlib_is_before("0.12")):
            where = (
                f"under {RUN_PARALLEL} before jaxlib 0.12"
                if is_parallel
                else "in a custom call's callee"
            )
            raise error_at(call, "check", f"no check or probe can run {where}")


def _watch_in_loops(module: ir.Module) -> None:
    """Moves the watches out of branches, as the interpreter runs probes only in loops.

    Each branch is repeated in a loop of its own, which runs once if the branch is taken.
    """
    while choices := [op for op in find_ops(module.operation, _CHOICES) if _watches(op)]:
        # Outermost first. Those inside it are then left with no watch, and their copies come next.
        for op in filter(_watches, reversed(choices)):
            with op.location, ir.InsertionPoint(op):
                _repeat_branches(op)
            for call in _watches(op):
                call.erase()


def _repeat_branches(choice: ir.Operation) -> None:
    index, last = Tensor(choice.operands[0]), len(choice.regions) - 1
    index = (~index).astype(np.int32) if index.kind == "b" else index
    index = ((index < 0) | (index > last)).where(last, index)
    copy = choice.clone(ip=False).operation
    for i, branch in enumerate(blocks(copy)):
        while_loop(lambda more: more, functools.partial(_run_once, branch), index == i)
    copy.erase()


def _run_once(branch: ir.Block, more: Tensor) -> list[Tensor]:
    inline_block(branch, [])
    return [~more]


def _watches(root: Root) -> list[ir.Operation]:
    return [op for op in find_ops(root.operation, {CUSTOM_CALL}) if target_of(op) == _WATCH]


def _run_with_probes(
    module: ir.Module, inputs: Sequence[NDArray[Any]], kernels: Declarations, *, is_parallel: bool
) -> tuple[list[NDArray[Any]], list[Observation]]:
    _watch_in_loops(module)
    probed: list[tuple[int, list[Any], np.dtype[Any]]] = []
    for call in _watches(module):
        with call.location, ir.InsertionPoint(call):
            # One probe takes all the values, so that those of parallel programs cannot interleave.
            tensors = list(map(Tensor, call.operands))
            x = concatenate([tensor.reshape(math.prod(tensor.shape)) for tensor in tensors], 0)
            parts = concatenate([x.real[:, None], x.imag[:, None]], 1) if x.kind == "c" else x
            wide = parts.astype(_WIDEST[parts.kind]).value
            name: Any = {"probe_id": ir.StringAttr.get(str(len(probed)))}
            ir.Operation.create("interpreter.probe", [wide.type], [wide], name)
        probed.append((int_attr(call, "watch"), [tensor.shape for tensor in tensors], x.dtype))
        call.erase()

    def observation(folder: str, row: str) -> Observation:
        watched, shapes, dtype = probed[int(row.partition(",")[0])]
        wide = np.load(os.path.join(folder, os.path.basename(row))).reshape(-1)
        flat = (wide.view(np.complex128) if dtype.kind == "c" else wide).astype(dtype)
        pieces = np.split(flat, np.cumsum([math.prod(shape) for shape in shapes[:-1]], dtype=int))
        return Observation(watched, [x.reshape(s) for x, s in zip(pieces, shapes, strict=True)])

    with tempfile.TemporaryDirectory(prefix="stablehlo-probes-") as folder:
        engine = Interpreter(probe_folder=folder, like_upstream=True, is_parallel=is_parallel)
        results = build(module, engine, kernels)(inputs)
        index = Path(folder, "index.csv")
        rows = index.read_text(errors="replace").splitlines() if index.exists() else []
        return results, [observation(folder, row) for row in rows]


def _run_with_more_results(
    module: ir.Module, inputs: Sequence[NDArray[Any]], engine: str, kernels: Declarations
) -> tuple[list[NDArray[Any]], list[Observation]]:
    main, calls = entry_function(module), _watches(module)
    returned: list[Value] = list(terminator(blocks(main)[-1]).operands)
    count, spans = len(returned), []
    for call in calls:
        spans.append(
            (int_attr(call, "watch"), slice(len(returned), len(returned) + len(call.operands)))
        )
        returned += call.operands
    set_returned(main, returned)
    for call in calls:
        call.erase()
    results = build(module, ENGINES[engine], kernels)(inputs)
    return results[:count], [Observation(watched, results[span]) for watched, span in spans]
