"""MHLO as StableHLO: by XLA's pass, after the ops that only XLA has."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from stablehlo_ext._bindings import Value, ir
from stablehlo_ext.core.diagnostics import VerificationError, error_at
from stablehlo_ext.core.operations import blocks, find_ops
from stablehlo_ext.ops.functions import inline
from stablehlo_ext.ops.tensor import Tensor, emit
from stablehlo_ext.rewrites.driver import (
    Rewrites,
    numbers,
    on_tensors,
    respelled,
    rewrite,
    run_passes,
)
from stablehlo_ext.rewrites.normalize import WRAPPED_OPS
from stablehlo_ext.rewrites.top_k import TOP_K
from stablehlo_ext.types.dims import element_type, shape
from stablehlo_ext.types.dtypes import element_info


def _bitcast(op: ir.Operation, x: Tensor) -> list[Tensor]:
    """The same bytes, read with another shape and layout."""
    sizes, row = shape(op.result), element_info(element_type(op.result))
    if row.bits != element_info(x.dtype).bits:
        raise ValueError("it changes the width of an element")
    before = numbers(op, "source_layout", range(x.ndim)[::-1])[::-1]
    after = numbers(op, "result_layout", range(len(sizes))[::-1])[::-1]
    x = x.transpose(before).reshape([sizes[i] for i in after]).transpose(np.argsort(after).tolist())
    return [x if x.dtype == row.dtype else emit("bitcast_convert", x.shape, row.dtype, x)]


def _as_chlo(op: ir.Operation) -> list[Value]:
    return respelled(op, op.name.replace("mhlo.", "chlo."))


_ONLY_IN_XLA: Rewrites = {
    **dict.fromkeys([name for name in WRAPPED_OPS if name != "mhlo.tan"], _as_chlo),
    "mhlo.add_dependency": lambda op: [op.operands[0]],
    "mhlo.bitcast": on_tensors(_bitcast),
    "mhlo.copy": lambda op: [op.operands[0]],
    "mhlo.domain": lambda op: [op.operands[0]],
    "mhlo.fusion": lambda op: inline(blocks(op)[0], list(op.operands)),
    "mhlo.topk": TOP_K["chlo.top_k"],
}


def mhlo_ops(ops: Sequence[ir.Operation]) -> list[ir.Operation]:
    return [op for op in ops if op.name.startswith("mhlo.")]


def convert_mhlo(module: ir.Module) -> None:
    rewrite(module, _ONLY_IN_XLA)
    try:
        run_passes(module, "hlo-legalize-to-stablehlo")
    except VerificationError as error:
        if not (left := [d for d in error.diagnostics if "failed to legalize" in d.message]):
            raise
        for op in mhlo_ops(find_ops(module.operation)):
            if f"'{op.name}'" in left[0].message:
                raise error_at(op, "mhlo", f"{op.name} has no form in StableHLO") from None
        raise
