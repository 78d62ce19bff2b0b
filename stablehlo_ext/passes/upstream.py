"""Running MLIR's and StableHLO's own passes."""

from __future__ import annotations

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import ir, passmanager
from stablehlo_ext.core.diagnostics import capture, raise_on_errors


def run_mlir_passes(module: ir.Module, passes: str) -> None:
    """Runs a pipeline on `module`. Every op handle into it is invalid afterwards.

    It does not verify after each pass, which would take longer than the passes do.
    """
    _bindings.register_passes()
    manager = passmanager.PassManager.parse(f"builtin.module({passes})", module.context)
    manager.enable_verifier(False)
    with capture(module.context) as found:
        manager.run(module.operation)
    raise_on_errors(found)
