"""The first step for LiteRT, after which its workarounds see what its converter would see."""

from __future__ import annotations

from stablehlo_ext._bindings import ir
from stablehlo_ext.core.diagnostics import error_at
from stablehlo_ext.core.operations import defined_values, find_ops
from stablehlo_ext.core.rollback import erase_unused
from stablehlo_ext.passes.base import ModulePass, PassOptions
from stablehlo_ext.passes.decompose.top_k import DECOMPOSE_TOP_K
from stablehlo_ext.passes.editing import remove_attributes
from stablehlo_ext.passes.inlining import inline_calls
from stablehlo_ext.passes.upstream import run_mlir_passes
from stablehlo_ext.types.dims import is_dynamic


def _prepare(module: ir.Module, options: PassOptions) -> ir.Module:
    for op in find_ops(module.operation, {"func.call", "func.func"}):
        remove_attributes(op, ["no_inline"])
    inline_calls(module)
    # Each top-k becomes a sort here, and each sort a top-k of integers later.
    DECOMPOSE_TOP_K.run(module, PassOptions(options.kernels, options.is_kept))
    erase_unused(module.operation)
    run_mlir_passes(module, "symbol-dce")
    for op in find_ops(module.operation):
        for type in filter(is_dynamic, (value.type for value in defined_values(op))):
            cause = f"litert needs static shapes, and this is a {type}"
            raise error_at(op, "decompose", f"{cause}; specialize the module first")
    return module


LITERT_PREPARE = ModulePass(
    "litert-prepare", "Inlines every call, and refuses a dynamic shape.", _prepare
)
