"""Lowering a kernel's primitive: to its custom call, to one call per shard, or to its fallback."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import Value, ir
from stablehlo_ext.core.rollback import transaction
from stablehlo_ext.declarations.call import has_decomposition
from stablehlo_ext.declarations.fields import Attr
from stablehlo_ext.declarations.kernel import Kernel
from stablehlo_ext.declarations.registry import by_target
from stablehlo_ext.declarations.schema import split_segments
from stablehlo_ext.declarations.signature import kernel_signature
from stablehlo_ext.declarations.targets import platforms_of, select_target, targets_of
from stablehlo_ext.jax.calls import Call
from stablehlo_ext.jax.effects import lower_function, ordered_effect
from stablehlo_ext.jax.exporting import declared_kernels, is_portable
from stablehlo_ext.jax.lowering import result_shapes, size_value
from stablehlo_ext.jax.reference import is_traced, run_reference
from stablehlo_ext.jax.shapes import infer_types, with_size_values
from stablehlo_ext.jax.sharding import on_auto_axes, on_explicit_axes
from stablehlo_ext.passes.decompose.custom_calls import decompositions
from stablehlo_ext.passes.driver import Driver, Lookup
from stablehlo_ext.types.avals import is_token
from stablehlo_ext.types.dims import is_dynamic
from stablehlo_ext.types.dtypes import element_info


def lower(ctx: Any, *values: Value, call: Call, platform: str | None) -> Sequence[Value]:
    """The lowering rule on `platform`. None stands for the platforms with no rule of their own."""
    if platform is None:
        # A plugin that was loaded after the primitive was made has no rule of its own.
        current = ctx.platforms or ctx.module_context.platforms
        platform = (
            current[0] if len(current) == 1 and current[0] in (call.platforms or ()) else None
        )
    is_real = not is_portable() and (call.platforms is None or platform is not None)
    target = None
    if is_real and platforms_of(call.kernel):
        target = _target_on(platform, call, ctx.avals_in)
        is_real = target is not None

    if (sharded := on_explicit_axes(call, ctx.avals_in)) is not None:
        return lower_function(ctx, sharded, values, name=call.schema.name)
    is_automatic = is_real and _bindings.can_partition_automatically(ctx)
    if is_automatic and (sharded := on_auto_axes(call, ctx.avals_in)) is not None:
        return _lower_partitioned(ctx, sharded, values, call)
    return _lower_call(ctx, values, call, target) if is_real else _lower_fallback(ctx, values, call)


def _target_on(platform: str | None, call: Call, avals: Sequence[Any]) -> str | None:
    dtype = infer_types(call, avals).values.get(next(iter(call.schema.elements), ""))
    element = None if dtype is None else element_info(dtype).mlir
    return select_target(targets_of(call.kernel, platform), element)


def _lower_partitioned(ctx: Any, sharded: Any, values: Sequence[Value], call: Call) -> list[Value]:
    """Lowers a `custom_partitioning`, and marks its op with a digest of the call.

    The op holds only the address of a callback, so without the digest JAX's persistent cache could
    give one call the program of another.
    """
    results = lower_function(ctx, sharded, values, name=call.schema.name)
    schema, known = call.schema, infer_types(call, ctx.avals_in).values
    parts = (
        list(targets_of(call.kernel)),
        kernel_signature(call.kernel),
        [_fingerprint(attr, known[attr.name]) for attr in schema.attrs],
        [known.get(size.name) for size in schema.sizes],
        [(field.combine, field.residual) for field in schema.outputs],
    )
    digest = hashlib.sha256(repr(parts).encode()).hexdigest()
    op: Any = _bindings.defining_op(results[0])
    op.attributes["stablehlo_ext.call"] = ir.StringAttr.get(digest)
    return results


def _fingerprint(attr: Attr, value: Any) -> Any:
    # An Element's attribute is a Python bool where the call's dtype is.
    return attr.kind.fingerprint(np.asarray(value) if attr.element else value)


def _lower_call(ctx: Any, values: Sequence[Value], call: Call, target: str | None) -> list[Value]:
    if call.kernel.effectful and _bindings.spans_devices(ctx):
        raise ValueError(
            f"{call.schema.name} has a side effect, and this program runs on several devices. "
            "Call it inside a jax.shard_map over all mesh axes, where it runs once per device."
        )
    built, fields = _build(ctx, values, call)
    types = [result.type for result in built.operation.results]
    if any(map(is_token, types)) and any(map(is_dynamic, types)):
        raise ValueError(
            f"{call.schema.name} returns a token, and XLA cannot refine the symbolic sizes of such "
            "a call's results or scratch. Export it with those sizes static."
        )
    if target is not None:
        built.operation.attributes["call_target_name"] = ir.StringAttr.get(target)
    if built.call_target_name.startswith("lapack_"):
        _bindings.prepare_lapack()
    return _primitive_results(ctx, call, fields, list(built.operation.results))


def _lower_fallback(ctx: Any, values: Sequence[Value], call: Call) -> list[Value]:
    name = call.schema.name
    if not has_decomposition(call.kernel):
        if is_portable():
            raise ValueError(f"{name} has no decomposition, so it cannot be in a portable export")
        platforms = ", ".join(call.platforms or ()) or "no platform"
        current = ", ".join(ctx.platforms or ctx.module_context.platforms)
        raise ValueError(
            f"{name} runs on {platforms}, and has no decomposition for the others. "
            f"It has no target for this call on {current}."
        )
    if is_traced(call.kernel):
        # The rule's block may belong to no module yet, so JAX itself places the helper functions.
        return lower_function(ctx, lambda *arrays: run_reference(call, arrays), values, name=name)
    others = filter(has_decomposition, declared_kernels()) if is_portable() else ()
    rewrites = decompositions(by_target([*others, *call.kernels, call.kernel]))
    driver = Driver(Lookup.of(rewrites, is_recursive=True))
    with transaction() as stage:
        built, fields = _build(ctx, values, call)
        results = driver.rewrite_created(stage, list(built.operation.results))
    return _primitive_results(ctx, call, fields, results)


def _build(ctx: Any, values: Sequence[Value], call: Call) -> tuple[Kernel, list[Any] | None]:
    """Emits the custom call. Also returns the field of each output, if some must be dropped."""
    schema, avals, fields = call.schema, ctx.avals_out, None
    if len(schema.returned) < len(schema.outputs):
        outputs = infer_types(call, ctx.avals_in).outputs
        fields, avals = [field for field, _ in outputs], [aval for _, aval in outputs]
    built = call.kernel.build(
        **split_segments(values, schema.operands, "operand"),
        **with_size_values(call, functools.partial(size_value, ctx)),
        **({"token": ctx.tokens_in.get(ordered_effect())} if schema.is_ordered else {}),
        result_types=avals,
        result_shapes=result_shapes(ctx.replace(avals_out=avals)),
    )
    return built, fields


def _primitive_results(
    ctx: Any, call: Call, fields: list[Any] | None, results: list[Value]
) -> list[Value]:
    """Hands the token back to JAX, and drops the scratch and any residuals that are not wanted."""
    if call.schema.is_ordered:
        token = _bindings.jax("interpreters.mlir").TokenSet({ordered_effect(): results[-1]})
        ctx.set_tokens_out(ctx.tokens_in.update_tokens(token))
    if fields is None:
        return results[: len(ctx.avals_out)]
    return call.returned(list(zip(fields, results, strict=False)))
