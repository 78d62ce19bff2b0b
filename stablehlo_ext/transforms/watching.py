"""Running a module, and seeing the values that pass through chosen places in it."""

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
from stablehlo_ext.core.diagnostics import error_at
from stablehlo_ext.core.operations import CUSTOM_CALL, Root, blocks, find_ops, target_of, terminator
from stablehlo_ext.engines.interpreter import RUN_PARALLEL, prepare_interpreter
from stablehlo_ext.engines.limits import refusal
from stablehlo_ext.engines.quantized import storage_type
from stablehlo_ext.ops.arrays import concatenate, while_loop
from stablehlo_ext.ops.custom_call import custom_call
from stablehlo_ext.ops.functions import inline
from stablehlo_ext.ops.tensor import Tensor
from stablehlo_ext.rewrites.declared import Kernels
from stablehlo_ext.rewrites.driver import number, remove_attributes, run_passes
from stablehlo_ext.rewrites.entry import (
    data_types,
    entry_function,
    flatten_signature,
    functions_of,
    set_returned,
)
from stablehlo_ext.rewrites.inlining import inline_calls
from stablehlo_ext.rewrites.size_arguments import size_arguments
from stablehlo_ext.transforms.arg_types import check_count, fitted_types
from stablehlo_ext.transforms.programs import bare, decomposed_for, prepare
from stablehlo_ext.transforms.specialize import make_static, single_entry
from stablehlo_ext.types.avals import as_type

_CHOICES = ("stablehlo.case", "stablehlo.if")
_WATCH = "stablehlo_ext.watch"
# The interpreter's probes write few types rightly, and each of these holds all of its kind.
_WIDEST = {"b": np.int64, "i": np.int64, "u": np.uint64, "f": np.float64}


class Sighting(NamedTuple):
    watch: int
    arrays: list[NDArray[Any]]


def watch(values: Sequence[Value], index: int) -> None:
    """Marks the insertion point. Each time that the program gets there, `values` are seen.

    They have one element type.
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
) -> tuple[list[NDArray[Any]], list[Sighting]]:
    """The results, and what the watches saw in order. It uses `module` up."""
    # The refiner and the rewrites are for one device, so several go straight to the interpreter.
    parallel = find_ops(module.operation, {RUN_PARALLEL})
    if parallel and engine != "interpreter":
        raise refusal(parallel[0], engine, ": only the interpreter has several devices")
    if parallel:
        flatten_signature(main := entry_function(module, entry))
    else:
        for op in [op.operation for op in module.body.operations]:
            if op.name != "func.func" and _watches(op):  # Nothing can run it.
                op.erase()
        _inline_watches(module, single_entry(module, entry, platform_index, kernels))
        main = entry_function(module, entry)
    _refuse_hidden_watches(module, main, engine, is_parallel=bool(parallel))
    if len(inputs) != len(data_types(main)):
        check_count(main, len(inputs))
    types = [as_type(x, module.context, f"argument {i}") for i, x in enumerate(inputs)]
    types = fitted_types(main, types)
    if not parallel:
        sizes = {i: inputs[i] for i in size_arguments(module, main)}
        module = decomposed_for(make_static(module, types, sizes, kernels), engine, kernels)
    module = bare(module, entry if parallel else None)
    if engine == "interpreter":
        return _run_with_probes(module, inputs)
    return _run_with_more_results(module, inputs, engine, kernels)


def _inline_watches(module: ir.Module, main: ir.Operation) -> None:
    """Older refiners drop a call whose results they know, whatever else it does."""
    if len(_watches(module)) > len(_watches(main)):
        run_passes(module, "func.func(stablehlo-legalize-composite-to-call)")
        for op in [*functions_of(module), *find_ops(module.operation, {"func.call"})]:
            remove_attributes(op, ["no_inline"])
        inline_calls(module)
        run_passes(module, "symbol-dce")


def _refuse_hidden_watches(
    module: ir.Module, main: ir.Operation, engine: str, *, is_parallel: bool
) -> None:
    """The interpreter runs no probe in most regions, and the other engines have no probes."""
    for call in [call for function in functions_of(module) for call in _watches(function)]:
        holder = parent_of(call)
        while holder is not None and holder.name != "func.func":
            if holder.name not in ("stablehlo.while", *_CHOICES):
                raise error_at(call, "check", f"no check or probe can run inside {holder.name}")
            if engine != "interpreter":
                cause = f"only the interpreter can run a check or a probe, not {engine}"
                raise error_at(call, "check", f"inside {holder.name}, {cause}")
            holder = parent_of(holder)
        if holder != main and (not is_parallel or jaxlib_is_before("0.12")):
            place = (
                f"under {RUN_PARALLEL} before jaxlib 0.12"
                if is_parallel
                else "in a custom call's callee"
            )
            raise error_at(call, "check", f"no check or probe can run {place}")


def _watch_in_loops(module: ir.Module) -> None:
    """The interpreter runs probes in a loop, but not in a branch.

    So each branch is repeated in a loop of its own, which makes one turn if the branch is taken.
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
        while_loop(lambda more: more, functools.partial(_one_turn, branch), index == i)
    copy.erase()


def _one_turn(branch: ir.Block, more: Tensor) -> list[Tensor]:
    inline(branch, [])
    return [~more]


def _watches(root: Root) -> list[ir.Operation]:
    return [op for op in find_ops(root.operation, {CUSTOM_CALL}) if target_of(op) == _WATCH]


def _run_with_probes(
    module: ir.Module, inputs: Sequence[NDArray[Any]]
) -> tuple[list[NDArray[Any]], list[Sighting]]:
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
        probed.append((number(call, "watch"), [tensor.shape for tensor in tensors], x.dtype))
        call.erase()

    def sighting(folder: str, row: str) -> Sighting:
        watched, shapes, dtype = probed[int(row.partition(",")[0])]
        wide = np.load(os.path.join(folder, os.path.basename(row))).reshape(-1)
        flat = (wide.view(np.complex128) if dtype.kind == "c" else wide).astype(dtype)
        pieces = np.split(flat, np.cumsum([math.prod(shape) for shape in shapes[:-1]], dtype=int))
        return Sighting(watched, [x.reshape(s) for x, s in zip(pieces, shapes, strict=True)])

    with tempfile.TemporaryDirectory(prefix="stablehlo-probes-") as folder:
        results = prepare_interpreter(module, probe_folder=folder, like_upstream=True)(inputs)
        index = Path(folder, "index.csv")
        rows = index.read_text(errors="replace").splitlines() if index.exists() else []
        return results, [sighting(folder, row) for row in rows]


def _run_with_more_results(
    module: ir.Module, inputs: Sequence[NDArray[Any]], engine: str, kernels: Kernels
) -> tuple[list[NDArray[Any]], list[Sighting]]:
    main, calls = entry_function(module), _watches(module)
    returned: list[Value] = list(terminator(blocks(main)[-1]).operands)
    count, spans = len(returned), []
    for call in calls:
        spans.append(
            (number(call, "watch"), slice(len(returned), len(returned) + len(call.operands)))
        )
        returned += call.operands
    set_returned(main, returned)
    for call in calls:
        call.erase()
    results = prepare(module, engine, kernels)(inputs)
    return results[:count], [Sighting(watched, results[span]) for watched, span in spans]
