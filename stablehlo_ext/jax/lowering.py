"""Helpers for a JAX lowering rule that is written by hand.

Each function takes the rule's first argument, `ctx`.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import Value, ir, stablehlo
from stablehlo_ext.attributes.literals import dense
from stablehlo_ext.core import arguments
from stablehlo_ext.core.context import resolve_context
from stablehlo_ext.types.avals import as_types
from stablehlo_ext.types.dims import is_dynamic


def result_types(ctx: Any) -> list[ir.Type]:
    """Returns the types of the rule's results. Symbolic sizes are dynamic."""
    return as_types(_rule_context(ctx).avals_out, resolve_context(), "ctx.avals_out")


def result_shapes(ctx: Any) -> list[Value] | None:
    """Emits the `result_shapes` for `custom_call`. Returns None if every result is static."""
    types = result_types(ctx)
    if not any(map(is_dynamic, types)):
        return None
    shapes = []
    for aval, type in zip(ctx.avals_out, types, strict=True):
        sizes = tuple(getattr(aval, "shape", ()))
        # A PRNG key is stored with dimensions of its own after those of the aval.
        stored = type.shape[len(sizes) :] if isinstance(type, ir.ShapedType) else ()
        shapes.append(shape_value(ctx, (*sizes, *stored)))
    return shapes


def size_value(ctx: Any, size: Any) -> Value:
    """Emits a size, which may be symbolic, as a `tensor<i32>`, such as the `k` of a top-k."""
    return _lower(ctx, _checked(size, "size"), ())


def shape_value(ctx: Any, sizes: Iterable[Any]) -> Value:
    """Emits sizes, which may be symbolic, as one `tensor<Nxi32>`, such as a shape or a window."""
    entries = [_checked(s, f"sizes[{i}]") for i, s in enumerate(arguments.sequence(sizes, "sizes"))]
    return _lower(ctx, entries, (len(entries),))


def _rule_context(ctx: Any) -> Any:
    if not hasattr(ctx, "avals_out"):
        raise arguments.wrong_type("ctx", "the first argument of a lowering rule", ctx)
    return ctx


def _checked(size: Any, name: str) -> Any:
    return size if hasattr(size, "dimension_as_value") else arguments.integer(size, name)


def _lower(ctx: Any, sizes: Any, shape: tuple[int, ...]) -> Value:
    _rule_context(ctx)
    if all(isinstance(size, int) for size in (sizes if shape else [sizes])):
        # A plain constant, from which builders can infer static types.
        return stablehlo.constant(dense(sizes, np.int32))
    jax = _bindings.jax()
    rule = _bindings.jax("interpreters.mlir").lower_fun(
        lambda: jax.numpy.array(sizes, np.int32), multiple_results=False
    )
    result = jax.core.ShapedArray(shape, np.int32)
    lowered: list[Value] = rule(ctx.replace(primitive=None, avals_in=[], avals_out=[result]))
    return lowered[0]
