"""Converting MHLO to StableHLO."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from stablehlo_ext._bindings import Value, ir
from stablehlo_ext.core.diagnostics import VerificationError, error_at
from stablehlo_ext.core.operations import blocks, find_ops
from stablehlo_ext.ops.functions import inline_block
from stablehlo_ext.passes.decompose.top_k import decompose_top_k
from stablehlo_ext.passes.decompose.wrapped_chlo import WRAPPED_OPS
from stablehlo_ext.passes.driver import Rewrites, rewrite
from stablehlo_ext.passes.editing import ints_attr, recreate_as
from stablehlo_ext.passes.tensor_rewrites import on_tensors
from stablehlo_ext.passes.upstream import run_mlir_passes
from stablehlo_ext.tensor.tensor import Tensor, emit
from stablehlo_ext.types.dims import element_type, shape
from stablehlo_ext.types.dtypes import element_info


def _bitcast(op: ir.Operation, x: Tensor) -> list[Tensor]:
    """Reads the same bytes with another shape and layout."""
    sizes, row = shape(op.result), element_info(element_type(op.result))
    if row.bits != element_info(x.dtype).bits:
        raise ValueError("it changes the width of an element")
    before = ints_attr(op, "source_layout", range(x.ndim)[::-1])[::-1]
    after = ints_attr(op, "result_layout", range(len(sizes))[::-1])[::-1]
    x = x.transpose(before).reshape([sizes[i] for i in after]).transpose(np.argsort(after).tolist())
    return [x if x.dtype == row.dtype else emit("bitcast_convert", x.shape, row.dtype, x)]


def _as_chlo(op: ir.Operation) -> list[Value]:
    return recreate_as(op, op.name.replace("mhlo.", "chlo."))


_ONLY_IN_XLA: Rewrites = {
    **dict.fromkeys([name for name in WRAPPED_OPS if name != "mhlo.tan"], _as_chlo),
    "mhlo.add_dependency": lambda op: [op.operands[0]],
    "mhlo.bitcast": on_tensors(_bitcast),
    "mhlo.copy": lambda op: [op.operands[0]],
    "mhlo.domain": lambda op: [op.operands[0]],
    "mhlo.fusion": lambda op: inline_block(blocks(op)[0], list(op.operands)),
    "mhlo.topk": decompose_top_k,
}


def mhlo_ops(ops: Sequence[ir.Operation]) -> list[ir.Operation]:
    return [op for op in ops if op.name.startswith("mhlo.")]


def convert_mhlo(module: ir.Module) -> None:
    """Converts in place, by XLA's pass, after rewriting the ops that only MHLO has."""
    rewrite(module, _ONLY_IN_XLA)
    try:
        run_mlir_passes(module, "hlo-legalize-to-stablehlo")
    except VerificationError as error:
        if not (left := [d for d in error.diagnostics if "failed to legalize" in d.message]):
            raise
        for op in mhlo_ops(find_ops(module.operation)):
            if f"'{op.name}'" in left[0].message:
                raise error_at(op, "mhlo", f"{op.name} has no form in StableHLO") from None
        raise
