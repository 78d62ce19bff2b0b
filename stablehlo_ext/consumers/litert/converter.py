"""Calling LiteRT's converter and runtime. Both can crash, so they run in the child process."""

from __future__ import annotations

import hashlib
import importlib.util
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stablehlo_ext._bindings import ir
from stablehlo_ext.consumers.engine import BinaryProgram
from stablehlo_ext.core.escaping import escape_controls
from stablehlo_ext.core.isolation import run_isolated
from stablehlo_ext.core.operations import blocks, terminator
from stablehlo_ext.core.progress import show_progress
from stablehlo_ext.passes.entry_function import entry_function, set_returned
from stablehlo_ext.types.dims import element_type
from stablehlo_ext.types.dtypes import ir_type_to_dtype

_MAX_LOADED = 8
_loaded: dict[bytes, Any] = {}  # In the child: each model's runner, by digest. The latest is last.


def require_litert() -> None:
    """Raises an error that says how to get LiteRT, unless it is installed."""
    if not all(map(importlib.util.find_spec, ("litert_converter", "ai_edge_litert"))):
        raise ImportError(
            "this needs LiteRT's converter and runtime: install the `litert` extra, "
            "as with `pip install 'stablehlo-ext[litert]'`"
        )


def compile_to_program(module: ir.Module) -> BinaryProgram:
    """Converts a module that has been fitted to LiteRT. The program's binary is the `.tflite`."""
    main = entry_function(module)
    returned = list(terminator(blocks(main)[-1]).operands)
    # The runtime cannot hand over an empty result.
    empties = {
        i: np.empty(value.type.shape, ir_type_to_dtype(element_type(value)))
        for i, value in enumerate(returned)
        if 0 in value.type.shape
    }
    set_returned(main, [value for i, value in enumerate(returned) if i not in empties])
    counts = len(blocks(main)[0].arguments), len(returned) - len(empties)
    # The generic form, since the converter's MLIR is of another age and spells some ops otherwise.
    text = module.operation.get_asm(print_generic_op_form=True, assume_verified=True)
    with show_progress("converting for LiteRT"):
        model, digest = run_isolated("LiteRT's converter", _convert_and_load, text, *counts)

    def run(inputs: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
        arrays, what = [np.array(x, order="C", copy=None) for x in inputs], "LiteRT's runtime"
        with show_progress("running on LiteRT"):
            # The model is sent only if the child has dropped it, or is a new one.
            results = run_isolated(what, _run, digest, None, arrays)
            if results is None:
                results = run_isolated(what, _run, digest, model, arrays)
        others = iter(results or [])
        return [empties[i].copy() if i in empties else next(others) for i in range(len(returned))]

    return BinaryProgram(run, model)


def _names(stem: str, count: int) -> list[str]:
    return [f"{stem}_{i}" for i in range(count)]


def _failure(doing: str, error: Exception) -> ValueError:
    cause = " ".join(str(error).split("error: ", 1)[-1].split())[:500]
    return ValueError(escape_controls(f"LiteRT cannot {doing} the module: {cause}"))


def _convert_and_load(text: str, inputs: int, outputs: int) -> tuple[bytes, bytes]:
    """Returns the model and its digest. Loading it shows whether the runtime has its ops."""
    own_ir, passes, api = (
        importlib.import_module(f"litert_converter.mlir.{name}")
        for name in ("ir", "passmanager", "_mlir_libs.converter_api_ext")
    )
    config = api.ConvertToTFLConfig()
    config.canonicalizing_inf_as_min_max_float = False
    with own_ir.Context() as context:
        api.prepare_mlir_context(context)
        try:
            module = own_ir.Module.parse(text)
            names = _names("input", inputs), _names("output", outputs)
            api.set_signature(module.operation, "main", *names)
            api.run_convert_to_tfl_passes(module, passes.PassManager(), config)
            model = api.export_flatbuffer_to_bytes(module.operation)
        except Exception as error:
            raise _failure("convert", error) from None
    digest = hashlib.sha256(model).digest()
    _load(digest, model)
    return model, digest


def _load(digest: bytes, model: bytes) -> None:
    runtime = importlib.import_module("ai_edge_litert.interpreter")
    try:
        interpreter = runtime.Interpreter(model_content=model)
        interpreter.allocate_tensors()
    except (RuntimeError, ValueError) as error:
        raise _failure("load", error) from None
    _loaded[digest] = interpreter.get_signature_runner("main")
    if len(_loaded) > _MAX_LOADED:
        del _loaded[next(iter(_loaded))]


def _run(
    digest: bytes, model: bytes | None, inputs: Sequence[NDArray[Any]]
) -> list[NDArray[Any]] | None:
    """Returns the results, or None if it needs the model."""
    if digest not in _loaded:
        if model is None:
            return None
        _load(digest, model)
    runner = _loaded[digest] = _loaded.pop(digest)
    try:
        results = runner(**dict(zip(_names("input", len(inputs)), inputs, strict=True)))
    except (RuntimeError, ValueError) as error:
        raise _failure("run", error) from None
    return [results[name] for name in _names("output", len(results))]
