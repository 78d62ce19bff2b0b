"""Running the passes that a command line names."""

from __future__ import annotations

import re

from stablehlo_ext._bindings import ir, passmanager
from stablehlo_ext.core.context import entered
from stablehlo_ext.core.diagnostics import Diagnostic, capture, has_errors
from stablehlo_ext.core.operations import find_ops
from stablehlo_ext.rewrites.inlining import inline_calls
from stablehlo_ext.rewrites.mhlo import convert_mhlo, mhlo_ops
from stablehlo_ext.transforms.arg_types import split_types


def steps_of(pipeline: str) -> list[str]:
    """The outermost passes and nested pipelines of `builtin.module(...)`."""
    return split_types(pipeline.partition("(")[2].rpartition(")")[0])


def run_pipeline(pipeline: str, module: ir.Module) -> list[Diagnostic]:
    found: list[Diagnostic] = []
    for step in steps_of(pipeline):
        with entered(module.context):
            if re.search(r"(?<![\w-])stablehlo-", step) and mhlo_ops(find_ops(module.operation)):
                convert_mhlo(module)
            if re.fullmatch(r"inline\s*(\{.*\})?", step, re.DOTALL):
                inline_calls(module)  # MLIR's pass then tidies up.
        with capture(module.context) as reported:
            manager = passmanager.PassManager.parse(f"builtin.module({step})", module.context)
            manager.run(module.operation)
        found += reported
        if has_errors(reported):
            break
    return found
