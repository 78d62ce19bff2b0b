"""The CHLO ops that are left after refinement, by StableHLO's own passes."""

from __future__ import annotations

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import ir
from stablehlo_ext.core.operations import find_ops
from stablehlo_ext.passes.base import ModulePass, PassOptions
from stablehlo_ext.passes.upstream import run_mlir_passes


def _wrap(module: ir.Module, options: PassOptions) -> ir.Module | None:
    ops = find_ops(module.operation, set(_bindings.op_names("chlo")))
    if not (names := sorted({op.name for op in ops if options.is_legal(op)})):
        return None
    run_mlir_passes(module, f"stablehlo-wrap-in-composite{{op-names={','.join(names)} version=1}}")
    return module


def _legalize(module: ir.Module, options: PassOptions) -> ir.Module:
    run_mlir_passes(module, "func.func(chlo-legalize-to-stablehlo)")
    return module


WRAP_CHLO = ModulePass(
    "wrap-chlo", "Wraps each CHLO op that the consumer supports in a composite.", _wrap
)
LEGALIZE_STATIC_CHLO = ModulePass(
    "legalize-static-chlo", "Rewrites CHLO ops with static shapes as StableHLO.", _legalize
)
