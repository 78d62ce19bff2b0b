"""A user's derivative rules: the decorators that mark them, and calling them with checks."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from stablehlo_ext import _bindings
from stablehlo_ext.core import arguments
from stablehlo_ext.declarations.computed import field_view
from stablehlo_ext.declarations.fields import DerivativeRule, ValueField
from stablehlo_ext.declarations.schema import Members, ValueFields, split_segments, values_of
from stablehlo_ext.jax.avals import (
    avals_of,
    explicit_mesh,
    format_aval,
    is_inexact,
    reshard,
    spec_of,
)
from stablehlo_ext.jax.calls import Call
from stablehlo_ext.jax.helper_primitives import with_derivative
from stablehlo_ext.jax.reference import is_traced, run_reference
from stablehlo_ext.jax.shapes import infer_types


def vjp(rule: Callable[..., Any]) -> DerivativeRule:
    """Marks `rule(call, *cotangents)`, in the body of a `Kernel`, as its reverse-mode derivative.

    The rule takes a cotangent for each result that the JAX function returns, and gives one for each
    operand, or None. `call` has the operands, results, attributes, sizes and elements by name.
    """
    return DerivativeRule("vjp", _checked_callable(rule))


def jvp(rule: Callable[..., Any]) -> DerivativeRule:
    """Marks `rule(call, *tangents)`, in the body of a `Kernel`, as its forward-mode derivative.

    The rule takes a tangent for each operand, and gives one for each result that the JAX function
    returns. An operand that does not vary has zeros, an integer one None, and a group a list.
    """
    return DerivativeRule("jvp", _checked_callable(rule))


def transpose(operand: str) -> Callable[[Callable[..., Any]], DerivativeRule]:
    """Marks `rule(call, *cotangents)`, in the body of a `Kernel`, as its transpose in `operand`.

    This declares that the kernel is linear in `operand` while the other operands are fixed. The
    rule gives that operand's cotangent. Its `call` has neither the results nor that operand.
    """
    if not isinstance(operand, str):
        raise arguments.wrong_type("operand", 'an operand\'s name, as in @transpose("x")', operand)
    return lambda rule: DerivativeRule("transpose", _checked_callable(rule), operand)


def _checked_callable(rule: Callable[..., Any]) -> Callable[..., Any]:
    if not callable(rule):
        raise arguments.wrong_type("rule", "a function", rule)
    return rule


def apply_jvp(
    call: Call, operands: Sequence[Any], outputs: Sequence[Any], tangents: Mapping[int, Any]
) -> list[Any]:
    """Runs the jvp rule. Returns a tangent for each floating result that is not a residual.

    `outputs` includes the residuals, and `tangents` has an entry for each operand that varies.
    """
    schema, avals = call.schema, avals_of(operands)
    dense = [
        tangents[i] if i in tangents else _zeros(aval) if is_inexact(aval) else None
        for i, aval in enumerate(avals)
    ]
    view, returned = _view(call, avals, operands, outputs), _returned(call, avals, outputs)
    rule = schema.derivative_rules["jvp", None]
    found = rule.function(view, *split_segments(dense, schema.operands, "operand").values())
    checked = _checked(f"{schema.name}'s jvp", "tangent", found, schema.returned, returned)
    return [x for x in checked if x is not None]


def apply_vjp(
    call: Call, operands: Sequence[Any], outputs: Sequence[Any], cotangents: Sequence[Any]
) -> list[Any]:
    """Runs the vjp rule. Returns a cotangent for each operand, with None if it is not floating.

    `cotangents` has an entry for each floating result that is not a residual.
    """
    schema, avals = call.schema, avals_of(operands)
    given = _by_field(schema.returned, _returned(call, avals, outputs), cotangents)
    rule = schema.derivative_rules["vjp", None]
    found = rule.function(_view(call, avals, operands, outputs), *given)
    return _checked(
        f"{schema.name}'s vjp", "cotangent", found, schema.operands, call.operands(avals)
    )


def apply_transpose(
    call: Call,
    field: ValueField[Any],
    avals: Sequence[Any],
    operands: Sequence[Any],
    cotangents: Sequence[Any],
) -> list[Any]:
    """Runs the transpose rule of `field`. Returns a cotangent for each of that field's operands."""
    schema = call.schema
    returned = [(f, aval) for f, aval in infer_types(call, avals).outputs if not f.residual]
    view = _view(call, avals, operands, None, hidden=field.name)
    rule = schema.derivative_rules["transpose", field.name]
    found = rule.function(view, *_by_field(schema.returned, returned, cotangents))
    members = [(f, aval) for f, aval in call.operands(avals) if f is field]
    return _checked(f"{schema.name}'s transpose", "cotangent", found, [field], members)


def _returned(call: Call, avals: Sequence[Any], outputs: Sequence[Any]) -> Members[Any]:
    pairs = zip(infer_types(call, avals).outputs, avals_of(outputs), strict=True)
    return [(field, aval) for (field, _), aval in pairs if not field.residual]


def _by_field(fields: ValueFields, members: Members[Any], cotangents: Sequence[Any]) -> list[Any]:
    """Arranges the cotangents of the floating results as a rule's arguments."""
    rest = iter(cotangents)
    flat = [next(rest) if is_inexact(aval) else None for _, aval in members]
    return list(split_segments(flat, fields, "result").values())


def _view(
    call: Call,
    avals: Sequence[Any],
    operands: Sequence[Any],
    outputs: Sequence[Any] | None,
    hidden: str | None = None,
) -> Any:
    """Returns the `call` argument of a rule. A transpose has no `outputs`, and hides an operand."""
    schema, types = call.schema, infer_types(call, avals)
    values = types.values | split_segments(operands, schema.operands, "operand")
    positions = split_segments(range(len(types.outputs)), schema.outputs, "result")

    def read(field: Any) -> Any:
        if field in schema.scratch:
            raise AttributeError(f"{schema.name}.{field.name} is scratch, so no rule can read it")
        if field.name == hidden or (outputs is None and field in schema.outputs):
            cause = f"the kernel is linear in {hidden}, whose value is not known"
            raise AttributeError(f"{schema.name}'s transpose cannot read {field.name}: {cause}")
        if outputs is None or field not in schema.outputs:
            return values.get(field.name)
        found = [outputs[i] for i in values_of(field, positions)]
        if field.residual and is_inexact(avals_of(found)[0]):
            return with_derivative(found[0], operands, _residual_function(call, positions, field))
        return found if field.is_variadic else found[0]

    view = field_view(call.kernel, read)
    # A rule can also read the sizes that are not declared with `Size`.
    vars(view).update({n: size for n, size in types.values.items() if not hasattr(call.kernel, n)})
    return view


def _residual_function(call: Call, positions: Mapping[str, Any], field: ValueField[Any]) -> Any:
    def compute(*operands: Any) -> Any:
        if not is_traced(call.kernel):
            raise TypeError(
                f"{call.schema.name} has no second derivative, because its rule reads the residual "
                f"{field.name}. Add a decomposition that is written with traced()."
            )
        return run_reference(call.and_residuals(), operands)[positions[field.name]]

    return compute


def _checked(
    rule: str, noun: str, found: Any, fields: ValueFields, members: Members[Any]
) -> list[Any]:
    """Checks what a rule gave for `fields`. Returns an entry for each of `members`."""
    entries = list(found) if isinstance(found, tuple | list) else [found]
    if len(fields) == 1 and fields[0].is_variadic and entries != []:
        is_wrapped = len(entries) == 1 and isinstance(entries[0], tuple | list | None)
        entries = entries if is_wrapped else [entries]
    present = [f for f in fields if f.is_variadic or any(f is field for field, _ in members)]
    if not len(present) <= len(entries) <= len(fields):
        names = ", ".join(field.name for field in fields)
        raise TypeError(
            f"{rule} must give a {noun} for each of ({names}), got {len(entries)} values"
        )
    checked = []
    for field, entry in zip(present, entries, strict=False):
        avals = [aval for f, aval in members if f is field]
        items = entry if field.is_variadic and entry is not None else [entry] * len(avals)
        if not isinstance(items, tuple | list) or len(items) != len(avals):
            raise arguments.wrong_type(
                f"the {noun} of {field.name} from {rule}", f"a list of {len(avals)} values", entry
            )
        for item, aval in zip(items, avals, strict=True):
            checked.append(
                _conformed(item, aval, f"{rule} must give the {noun} of {field.name} as")
            )
    return checked


def _conformed(value: Any, aval: Any, demand: str) -> Any:
    """Checks one tangent or cotangent, and gives it the sharding of the value that it is for."""
    jax = _bindings.jax()
    if value is None or (
        getattr(value, "dtype", None) == jax.dtypes.float0 and not is_inexact(aval)
    ):
        return _zeros(aval) if is_inexact(aval) else None
    wanted = format_aval(aval) if is_inexact(aval) else f"None, since it is {format_aval(aval)}"
    try:
        found = jax.typeof(value)
    except TypeError:
        raise TypeError(f"{demand} {wanted}, got {type(value).__name__}") from None
    if format_aval(found) != wanted:
        raise TypeError(f"{demand} {wanted}, got {format_aval(found)}")
    value = reshard(jax.numpy.asarray(value), explicit_mesh([aval, found]), spec_of(aval))
    return _bindings.vary_like(value, aval)


def _zeros(aval: Any) -> Any:
    ad = _bindings.jax("interpreters.ad")
    return ad.instantiate_zeros(ad.Zero(aval.to_tangent_aval()))
