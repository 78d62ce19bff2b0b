"""`optimization_barrier`, which only constrains a compiler and returns its operands."""

from __future__ import annotations

from stablehlo_ext.passes.base import RewritePass

DROP_BARRIERS = RewritePass(
    "drop-barriers",
    "Replaces each `optimization_barrier` with its operands.",
    {"stablehlo.optimization_barrier": lambda op: list(op.operands)},
)
