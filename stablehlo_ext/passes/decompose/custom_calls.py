"""Replacing a declared call with its decomposition."""

from __future__ import annotations

import functools

from stablehlo_ext._bindings import Value, ir, stablehlo
from stablehlo_ext.attributes.values import attributes_of
from stablehlo_ext.core.diagnostics import raise_on_errors, with_source
from stablehlo_ext.core.operations import CUSTOM_CALL
from stablehlo_ext.declarations.call import DeclaredCall, has_decomposition
from stablehlo_ext.declarations.decomposition import emit_decomposition
from stablehlo_ext.declarations.registry import Declarations, has_tuple_result
from stablehlo_ext.ops.adaptor import call_diagnostics
from stablehlo_ext.ops.symbols import Symbols
from stablehlo_ext.passes.base import Level, RewritePass
from stablehlo_ext.passes.driver import Rewrites
from stablehlo_ext.types.avals import untuple


def decompositions(declarations: Declarations) -> Rewrites:
    """Returns a rewrite for each target whose declaration has a decomposition."""
    return {
        f"@{target}": functools.partial(decompose_call, cls)
        for target, cls in declarations.items()
        if has_decomposition(cls)
    }


def verified_call(cls: type[DeclaredCall], op: ir.Operation) -> DeclaredCall:
    """Returns the adaptor of a call. Raises a VerificationError if the call is invalid."""
    call = cls(op)
    raise_on_errors(with_source(call_diagnostics(call, Symbols()), op))
    return call


def decompose_call(cls: type[DeclaredCall], op: ir.Operation) -> list[Value]:
    """Verifies a call, emits its decomposition, and checks that against the call's results."""
    if has_tuple_result(cls, op):
        parts = ir.Operation.create(
            CUSTOM_CALL, untuple(op.result.type), list(op.operands), attributes_of(op)
        )
        return [stablehlo.tuple(list(parts.results))]  # The new call is decomposed in its turn.
    return emit_decomposition(verified_call(cls, op))


DECOMPOSE_DECLARED_CALLS = RewritePass(
    "decompose-declared-calls",
    "Decomposes the calls that the user has declared.",
    lambda module, options: decompositions(options.kernels),
    Level.USER_DECLARATION,
    is_recursive=True,
)
