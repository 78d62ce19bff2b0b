"""Running a module, and seeing the values that pass through chosen places in it."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stablehlo_ext._bindings import Value, ir, parent_of, stablehlo
from stablehlo_ext.core.diagnostics import error_at
from stablehlo_ext.core.operations import CUSTOM_CALL, Root, blocks, find_ops, target_of, terminator
from stablehlo_ext.engines.interpreter import RUN_PARALLEL, prepare_interpreter
from stablehlo_ext.engines.limits import refusal
from stablehlo_ext.engines.quantized import stored
from stablehlo_ext.ops.arrays import concatenate
from stablehlo_ext.ops.custom_call import custom_call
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

_WATCH = "stablehlo_ext.watch"
# The interpreter's probes write few types rightly, and each of these holds all of its kind.
_WIDEST = {"b": np.int64, "i": np.int64, "u": np.uint64, "f": np.float64}


class Sighting(NamedTuple):
    watch: int
    arrays: list[NDArray[Any]]


def watch(values: Sequence[Value], index: int) -> None:
    """Marks the insertion point. Each time that the program gets there, `values` are seen.

    They have one type.
    """
    plain = [
        v if stored(v.type) == v.type else stablehlo.bitcast_convert(stored(v.type), v)
        for v in values
    ]
    custom_call(
        _WATCH,
        result_types=[],
        operands=plain,
        has_side_effect=True,
        extra_attributes={"watch": index},
    )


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
        _inline_watches(module, single_entry(module, entry, platform_index, kernels))
        main = entry_function(module, entry)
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


def _watches(root: Root) -> list[ir.Operation]:
    return [op for op in find_ops(root.operation, {CUSTOM_CALL}) if target_of(op) == _WATCH]


def _run_with_probes(
    module: ir.Module, inputs: Sequence[NDArray[Any]]
) -> tuple[list[NDArray[Any]], list[Sighting]]:
    probed: list[tuple[int, Any, np.dtype[Any]]] = []
    for call in _watches(module):
        with call.location, ir.InsertionPoint(call):
            # One probe takes all the values, so that those of parallel programs cannot interleave.
            x = concatenate([Tensor(value)[None] for value in call.operands], 0)
            parts = concatenate([x.real[..., None], x.imag[..., None]], -1) if x.kind == "c" else x
            wide = parts.astype(_WIDEST[parts.kind]).value
            name: Any = {"probe_id": ir.StringAttr.get(str(len(probed)))}
            ir.Operation.create("interpreter.probe", [wide.type], [wide], name)
        probed.append((number(call, "watch"), x.shape, x.dtype))
        call.erase()

    def sighting(folder: str, row: str) -> Sighting:
        watched, shape, dtype = probed[int(row.partition(",")[0])]
        wide = np.load(os.path.join(folder, os.path.basename(row)))
        both = (
            (wide.view(np.complex128) if dtype.kind == "c" else wide).astype(dtype).reshape(shape)
        )
        return Sighting(watched, [both[i, ...] for i in range(len(both))])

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
        if (holder := parent_of(call)) != main:
            place = holder.name if holder else "a region"
            cause = f"inside {place}, only the interpreter can run a check or a probe, not {engine}"
            raise error_at(call, "check", cause)
        spans.append(
            (number(call, "watch"), slice(len(returned), len(returned) + len(call.operands)))
        )
        returned += call.operands
    set_returned(main, returned)
    for call in calls:
        call.erase()
    results = prepare(module, engine, kernels)(inputs)
    return results[:count], [Sighting(watched, results[span]) for watched, span in spans]
