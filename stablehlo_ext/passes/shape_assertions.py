"""JAX's `@shape_assertion` calls."""

from __future__ import annotations

from stablehlo_ext.passes.base import Level, RewritePass

SHAPE_ASSERTION = "@shape_assertion"


DROP_SHAPE_ASSERTIONS = RewritePass(
    "drop-shape-assertions",
    "Removes JAX's `@shape_assertion` calls.",
    {SHAPE_ASSERTION: lambda op: None if len(op.results) else []},
    Level.USER_REWRITE,
)
