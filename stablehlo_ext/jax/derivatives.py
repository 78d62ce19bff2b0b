"""JAX's jvp and transpose rules for a kernel: choosing among its rules and its decomposition."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from stablehlo_ext import _bindings
from stablehlo_ext.declarations.fields import ValueField
from stablehlo_ext.jax.avals import avals_of, is_inexact
from stablehlo_ext.jax.calls import Call
from stablehlo_ext.jax.effects import effects_of
from stablehlo_ext.jax.exporting import is_portable
from stablehlo_ext.jax.helper_primitives import (
    LinearMap,
    add_tangents,
    are_zero,
    partial_jvp,
    varying_tangents,
    zero_tangent,
)
from stablehlo_ext.jax.reference import is_traced, run_reference
from stablehlo_ext.jax.rules import apply_jvp, apply_transpose, apply_vjp
from stablehlo_ext.jax.shapes import infer_types
from stablehlo_ext.jax.sharding import bind


def jvp_rule(operands: Sequence[Any], tangents: Sequence[Any], *, call: Call) -> Any:
    """Returns the results of a call and their tangents. Those of residuals are always zero."""
    outputs = infer_types(call, avals_of(operands)).outputs
    floating = [i for i, (f, aval) in enumerate(outputs) if is_inexact(aval) and not f.residual]
    varying, rules = varying_tangents(operands, tangents), _rules_of(call)
    fields = [field for field, _ in call.operands(operands)]
    is_multilinear = all(("transpose", fields[i].name) in rules for i in varying)
    positions = call.returned([(field, i) for i, (field, _) in enumerate(outputs)])

    if floating and not is_multilinear and rules.keys() & {("jvp", None), ("vjp", None)}:
        everything = bind(call.and_residuals(), operands)
        results = [everything[i] for i in positions]
        found = _tangents_from_rule(call, operands, everything, floating, varying)
    else:
        results = bind(call, operands)
        found = _tangents_by_operand(call, operands, varying) if floating and varying else []
    by_position = dict(zip(floating, found, strict=bool(found)))
    pairs = zip(positions, results, strict=True)
    return results, [by_position[i] if i in by_position else zero_tangent(x) for i, x in pairs]


def _rules_of(call: Call) -> Mapping[Any, Any]:
    """Returns the rules in force. In a portable export, a traced decomposition replaces them."""
    return {} if is_portable() and is_traced(call.kernel) else call.schema.derivative_rules


def _tangents_from_rule(
    call: Call,
    operands: Sequence[Any],
    outputs: Sequence[Any],
    floating: list[int],
    varying: dict[int, Any],
) -> list[Any]:
    rules, name, count = call.schema.derivative_rules, call.schema.name, len(operands)
    if ("vjp", None) not in rules:
        return apply_jvp(call, operands, outputs, varying)
    positions, has_jvp = list(varying), ("jvp", None) in rules

    # These two are kept in the jaxpr, so they must not capture a tracer.
    def forward(fixed: list[Any], tangents: list[Any]) -> list[Any]:
        by_position = dict(zip(positions, tangents, strict=True))
        if has_jvp:
            return apply_jvp(call, fixed[:count], fixed[count:], by_position)
        return _reference_tangents(call, fixed[:count], by_position)

    def backward(fixed: list[Any], cotangents: list[Any]) -> list[Any]:
        found = apply_vjp(call, fixed[:count], fixed[count:], cotangents)
        return [found[i] for i in positions]

    error = (
        f"{name} has a vjp rule, which gives only reverse-mode derivatives. For forward mode, add "
        "a jvp rule, or a decomposition that is written with traced()."
    )
    has_forward = has_jvp or is_traced(call.kernel)
    linear_map = LinearMap(
        name,
        forward,
        backward,
        fixed_count=count + len(outputs),
        templates=tuple(count + i for i in floating),
        effects=effects_of(call.kernel) if has_forward else frozenset(),
        forward_error=None if has_forward else error,
    )
    return linear_map([*operands, *outputs], list(varying.values()))


def _tangents_by_operand(call: Call, operands: Sequence[Any], varying: dict[int, Any]) -> list[Any]:
    """Sums one kernel call for each linear operand, and the decomposition's jvp in the rest."""
    members, plain = call.operands(operands), dataclasses.replace(call, with_residuals=False)
    fields = dict.fromkeys(members[i][0] for i in varying)
    linear = [field for field in fields if ("transpose", field.name) in _rules_of(call)]
    others = {i: tangent for i, tangent in varying.items() if members[i][0] not in linear}
    if others and not is_traced(call.kernel):
        names = ", ".join(field.name for field in fields if field not in linear)
        raise TypeError(
            f"{call.schema.name} has no derivative with respect to {names}. Add a vjp, jvp or "
            "transpose rule, or a decomposition that is written with traced()."
        )

    def with_tangents_of(field: ValueField[Any]) -> list[Any]:
        ad = _bindings.jax("interpreters.ad")
        return [
            ad.instantiate_zeros(varying.get(i, zero_tangent(x))) if f is field else x
            for i, (f, x) in enumerate(members)
        ]

    parts = [_floating(bind(plain, with_tangents_of(field))) for field in linear]
    return add_tangents(parts + ([_reference_tangents(call, operands, others)] if others else []))


def _floating(arrays: Sequence[Any]) -> list[Any]:
    return [x for x, aval in zip(arrays, avals_of(arrays), strict=True) if is_inexact(aval)]


def floating_reference(call: Call, operands: Sequence[Any]) -> list[Any]:
    """Returns the floating results of the traced decomposition, without the residuals."""
    return _floating(run_reference(dataclasses.replace(call, with_residuals=False), operands))


def _reference_tangents(call: Call, operands: Sequence[Any], tangents: dict[int, Any]) -> list[Any]:
    return list(partial_jvp(lambda *arrays: floating_reference(call, arrays), operands, tangents))


def transpose_rule(cotangents: Sequence[Any], *operands: Any, call: Call) -> list[Any]:
    """Returns the cotangent of each operand that is undefined, and None for the others."""
    jax, ad = _bindings.jax(), _bindings.jax("interpreters.ad")
    if are_zero(cotangents) and not call.kernel.effectful:
        return [None] * len(operands)
    linear = [i for i, x in enumerate(operands) if ad.is_undefined_primal(x)]
    avals = [x.aval if i in linear else jax.typeof(x) for i, x in enumerate(operands)]
    members, outputs = call.operands(avals), infer_types(call, avals).outputs
    is_seeded = call.returned([(f, is_inexact(aval) and not f.residual) for f, aval in outputs])
    seeds = [
        ad.instantiate_zeros(ct) for ct, used in zip(cotangents, is_seeded, strict=True) if used
    ]
    fields = list(dict.fromkeys(members[i][0] for i in linear))

    if len(fields) == 1 and ("transpose", fields[0].name) in _rules_of(call):
        positions = [i for i, (field, _) in enumerate(members) if field is fields[0]]
        found = apply_transpose(call, fields[0], avals, operands, seeds)
        by_position = dict(zip(positions, found, strict=True))
    else:
        by_position = _transpose_reference(call, fields, operands, linear, seeds)
    return [by_position[i] if i in linear else None for i in range(len(operands))]


def _transpose_reference(
    call: Call, fields: list[Any], operands: Sequence[Any], linear: list[int], seeds: list[Any]
) -> Any:
    names = " and ".join(field.name for field in fields)
    problem = f"{call.schema.name} cannot be transposed in {names}"
    advice = "If a jvp rule passes it a tangent, add a vjp rule to that rule's kernel."
    if len(fields) == 1:
        advice = f'If it is linear in {names}, add @transpose("{names}"). {advice}'
    if not is_traced(call.kernel):
        raise TypeError(f"{problem}: it has neither that rule nor a traced decomposition. {advice}")

    def of_linear(varying: dict[int, Any]) -> list[Any]:
        return floating_reference(call, [varying.get(i, x) for i, x in enumerate(operands)])

    jax = _bindings.jax()
    examples = {
        i: _bindings.jax("interpreters.ad").zeros_like_aval(operands[i].aval) for i in linear
    }
    try:
        return jax.linear_transpose(of_linear, examples)(seeds)[0]
    except (RuntimeError, AssertionError) as error:  # JAX's reports of a nonlinear op.
        raise TypeError(f"{problem}: JAX finds its decomposition not linear. {advice}") from error
