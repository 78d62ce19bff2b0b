"""Calling IREE's compiler, and explaining its failures."""

from __future__ import annotations

import importlib
import os
import re
import signal
import tempfile
from collections.abc import Sequence
from typing import Any

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import ir
from stablehlo_ext.consumers.engine import flag_name
from stablehlo_ext.core.diagnostics import Diagnostic, VerificationError, with_source
from stablehlo_ext.core.escaping import escape_controls
from stablehlo_ext.core.operations import find_ops
from stablehlo_ext.core.progress import show_progress

_FILE = "stablehlo-op"
_TARGET_FLAGS = {"iree-hal-target-backends", "iree-hal-target-device"}


def import_iree(name: str) -> Any:
    """Imports `iree.compiler` or `iree.runtime`, or raises an error that says how to get it."""
    try:
        return importlib.import_module(f"iree.{name}")
    except ImportError as error:
        raise ImportError(
            "this needs IREE: run `pip install iree-base-compiler iree-base-runtime`, "
            "or install the `iree` extra"
        ) from error


def compile_to_binary(module: ir.Module, flags: Sequence[str]) -> bytes:
    """Returns the `.vmfb` that IREE makes of `module`. It overwrites the ops' locations."""
    compiler, locations = import_iree("compiler"), _number_ops(module)
    text: Any = module.operation.get_asm(binary=True, enable_debug_info=True, assume_verified=True)
    try:
        with show_progress("compiling with IREE"):
            return _run_compiler(text, flags)
    except compiler.CompilerToolError as error:
        report = str(error)
    if killed := re.search(r"^Error code: -([0-9]+)", report, re.MULTILINE):
        raise _crash_error(int(killed[1]), report, text, flags)
    raise _compile_error(report, locations, module)


def _run_compiler(text: str | bytes, flags: Sequence[str]) -> bytes:
    backends = ["llvm-cpu"] if _TARGET_FLAGS.isdisjoint(map(flag_name, flags)) else []
    binary: bytes = import_iree("compiler").compile_str(
        text, input_type="stablehlo", target_backends=backends, extra_args=list(flags)
    )
    return binary


def _number_ops(module: ir.Module) -> list[tuple[str, ir.Location]]:
    """Gives each op a line number for IREE's errors to quote. Returns what each line means."""
    ops = find_ops(module.operation)
    locations = [(op.name, op.location) for op in ops]
    for i, op in enumerate(ops if _bindings.CAN_MOVE_OP_LOCATIONS else ()):
        op.location = ir.Location.file(_FILE, i, 1)
    return locations


def _compile_error(
    report: str, locations: list[tuple[str, ir.Location]], module: ir.Module
) -> ValueError:
    """The error for a compiler that has exited by itself, at the op that it names."""
    if found := re.search(rf"{_FILE}:([0-9]+):1: error: (.*)", report):
        name, location = locations[int(found[1])]
        message = f"IREE cannot compile {name}: {found[2][:500]}"
        failure = Diagnostic("error", "evaluate", message, location)
        return VerificationError(diagnostics=with_source([failure], module.operation))
    output = report.partition("Diagnostics:")[2].partition("Invoked with:")[0].strip() or report
    error = re.search(r"error: .*", output)
    cause = error[0] if error else output.partition("\n")[0]
    return ValueError(escape_controls(f"IREE cannot compile the module: {cause[:500]}"))


def _crash_error(number: int, report: str, text: str | bytes, flags: Sequence[str]) -> ValueError:
    """The error for a compiler that the signal `number` has ended."""
    how = f"signal {number} ({signal.strsignal(number)})"
    if number in (signal.SIGINT, signal.SIGKILL, signal.SIGTERM):
        message = f"its compiler was stopped by {how}, as happens when memory runs out"
    else:
        name = _crashing_pass(text, flags)
        message = f"its compiler crashed with {how}" + (f" in the pass {name}" if name else "")
        if assertion := re.search(r"Assertion .*|LLVM ERROR: .*", report):
            message += f": {assertion[0][:500]}"
        message += '. This is a bug in IREE; try engine="xla"'
    return ValueError(escape_controls(f"IREE cannot compile the module: {message}"))


def _crashing_pass(text: str | bytes, flags: Sequence[str]) -> str | None:
    """Compiles again under MLIR's crash handler, which names the passes that were running."""
    with tempfile.TemporaryDirectory() as folder, show_progress("finding where IREE crashed"):
        handler = [
            f"--mlir-pass-pipeline-crash-reproducer={os.path.join(folder, 'crash.mlir')}",
            "--mlir-disable-threading",
        ]
        try:
            _run_compiler(text, [*flags, *handler])
        except import_iree("compiler").CompilerToolError as error:
            if running := re.search(r"Pipeline failed while executing (.*)", str(error)):
                return next(reversed(re.findall(r"`(\w+)` on ", running[1])), None)
    return None
