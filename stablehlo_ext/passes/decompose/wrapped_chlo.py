"""CHLO ops that older exports, and HLO, hold as custom calls."""

from __future__ import annotations

from stablehlo_ext._bindings import Value, ir
from stablehlo_ext.core.diagnostics import mlir_diagnostics, raise_on_errors
from stablehlo_ext.core.operations import target_of
from stablehlo_ext.passes.base import RewritePass

WRAPPED_OPS = [
    f"mhlo.{name}"
    for name in """acos acosh asin asinh atan atanh bessel_i1e cosh digamma erf erf_inv erfc lgamma
    mulhi next_after polygamma sinh tan zeta""".split()
]


def _unwrap(op: ir.Operation) -> list[Value] | None:
    name = target_of(op).replace("mhlo.", "chlo.")
    if not op.context.is_registered_operation(name):  # Older bindings lack `chlo.mulhi`.
        return None
    unwrapped = ir.Operation.create(name, op.results.types, list(op.operands))
    raise_on_errors(mlir_diagnostics(unwrapped))
    return list(unwrapped.results)


UNWRAP_CHLO = RewritePass(
    "unwrap-chlo",
    "Replaces calls such as `@mhlo.erf` with the CHLO ops that they stand for.",
    {f"@{target}": _unwrap for target in WRAPPED_OPS},
)
