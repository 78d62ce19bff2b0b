"""Two primitives that the derivatives of all kernels share.

`kernel_tangent` is a linear map that runs as one function and transposes to another. It lets a
kernel have a `vjp` rule and still work in forward mode, which `jax.custom_vjp` does not.

`kernel_residual` is the identity on a residual. A kernel's primitive gives its residuals no
tangent, and this one supplies it where a rule reads the residual. So only a second derivative that
really depends on a residual needs the decomposition, and none is silently dropped.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

from stablehlo_ext import _bindings
from stablehlo_ext.jax.avals import is_inexact
from stablehlo_ext.jax.effects import lower_function

_Function = Callable[[list[Any], list[Any]], list[Any]]


@dataclasses.dataclass(frozen=True, eq=False)
class LinearMap:
    """A map that is linear in some tangents, and depends on `fixed_count` other arrays."""

    name: str
    forward: _Function  # From the fixed arrays and the tangents, to the results' tangents.
    backward: _Function  # From the fixed arrays and the results' cotangents, to cotangents.
    fixed_count: int
    templates: tuple[int, ...]  # For each result, the fixed array that has its type.
    effects: frozenset[Any]  # Those that `forward` may have.
    forward_error: str | None  # Why `forward` cannot run, if it cannot.

    def __call__(self, fixed: Sequence[Any], tangents: Sequence[Any]) -> list[Any]:
        return list(_tangent_primitive().bind(*fixed, *tangents, linear_map=self))

    def __repr__(self) -> str:
        return self.name


def _run_forward(*arrays: Any, linear_map: LinearMap) -> list[Any]:
    if linear_map.forward_error is not None:
        raise TypeError(linear_map.forward_error)
    count = linear_map.fixed_count
    return linear_map.forward(list(arrays[:count]), list(arrays[count:]))


def _lower_tangent(ctx: Any, *values: Any, linear_map: LinearMap) -> list[Any]:
    forward = functools.partial(_run_forward, linear_map=linear_map)
    return lower_function(ctx, forward, values, name=linear_map.name)


def _tangent_types(*avals: Any, linear_map: LinearMap) -> tuple[list[Any], Any]:
    return [avals[i].to_tangent_aval() for i in linear_map.templates], linear_map.effects


def _tangent_transpose(cotangents: Sequence[Any], *arrays: Any, linear_map: LinearMap) -> list[Any]:
    ad, count = _bindings.jax("interpreters.ad"), linear_map.fixed_count
    if any(map(ad.is_undefined_primal, arrays[:count])):
        raise TypeError(f"the derivative of {linear_map.name} is not linear in its operands")
    if are_zero(cotangents) and not linear_map.effects:
        return [None] * len(arrays)
    found = linear_map.backward(list(arrays[:count]), list(map(ad.instantiate_zeros, cotangents)))
    pairs = zip(arrays[count:], found, strict=True)
    return [None] * count + [ct if ad.is_undefined_primal(x) else None for x, ct in pairs]


def _tangent_jvp(arrays: Sequence[Any], tangents: Sequence[Any], *, linear_map: LinearMap) -> Any:
    if linear_map.forward_error is not None:
        raise TypeError(linear_map.forward_error)
    ad, count = _bindings.jax("interpreters.ad"), linear_map.fixed_count
    results, parts = linear_map(arrays[:count], arrays[count:]), []
    if not are_zero(tangents[count:]):
        parts.append(linear_map(arrays[:count], list(map(ad.instantiate_zeros, tangents[count:]))))
    if varying := varying_tangents(arrays[:count], tangents[:count]):
        forward = functools.partial(_run_forward, linear_map=linear_map)
        parts.append(partial_jvp(forward, arrays, varying))
    return results, add_tangents(parts) if parts else list(map(zero_tangent, results))


def _tangent_batch(arrays: Sequence[Any], axes: Sequence[Any], *, linear_map: LinearMap) -> Any:
    count, arrays, axes = linear_map.fixed_count, list(arrays), list(axes)
    # The results take their types from the templates, so those must be mapped like the tangents.
    positions = [*linear_map.templates, *range(count, len(arrays))]
    for i, array in zip(positions, _map_on_axis_0(arrays, axes, positions), strict=True):
        arrays[i], axes[i] = array, 0
    vmap = functools.partial(_bindings.jax().vmap, in_axes=(axes[:count], 0))
    mapped = dataclasses.replace(
        linear_map, forward=vmap(linear_map.forward), backward=vmap(linear_map.backward)
    )
    return mapped(arrays[:count], arrays[count:]), [0] * len(linear_map.templates)


@functools.cache
def _tangent_primitive() -> Any:
    ad, mlir = _bindings.jax("interpreters.ad"), _bindings.jax("interpreters.mlir")
    primitive = _bindings.jax("extend.core").Primitive("kernel_tangent")
    primitive.multiple_results = True
    primitive.def_impl(_run_forward)
    primitive.def_effectful_abstract_eval(_tangent_types)
    mlir.register_lowering(primitive, _lower_tangent)
    _bindings.lower_with_devices(primitive)  # A jvp rule may call kernels.
    ad.primitive_jvps[primitive] = _tangent_jvp
    ad.primitive_transposes[primitive] = _tangent_transpose
    _bindings.jax("interpreters.batching").primitive_batchers[primitive] = _tangent_batch
    return primitive


def with_derivative(residual: Any, operands: Sequence[Any], compute: Callable[..., Any]) -> Any:
    """Returns `residual`, with the derivative of `compute(*operands)`."""
    return _residual_primitive().bind(residual, *operands, compute=compute)


def _residual_jvp(arrays: Sequence[Any], tangents: Sequence[Any], *, compute: Any) -> Any:
    residual = with_derivative(arrays[0], arrays[1:], compute)
    varying = varying_tangents(arrays[1:], tangents[1:])
    tangent = partial_jvp(compute, arrays[1:], varying) if varying else zero_tangent(residual)
    return residual, tangent


def _residual_batch(arrays: Sequence[Any], axes: Sequence[Any], *, compute: Any) -> Any:
    [residual] = _map_on_axis_0(arrays, axes, [0])
    mapped = _bindings.jax().vmap(compute, in_axes=tuple(axes[1:]), axis_size=residual.shape[0])
    return with_derivative(residual, arrays[1:], mapped), 0


@functools.cache
def _residual_primitive() -> Any:
    primitive = _bindings.jax("extend.core").Primitive("kernel_residual")
    primitive.def_impl(lambda residual, *_, compute: residual)
    primitive.def_abstract_eval(lambda residual, *_, compute: residual)
    mlir = _bindings.jax("interpreters.mlir")
    mlir.register_lowering(primitive, lambda ctx, residual, *_, compute: [residual])
    _bindings.jax("interpreters.ad").primitive_jvps[primitive] = _residual_jvp
    _bindings.jax("interpreters.batching").primitive_batchers[primitive] = _residual_batch
    return primitive


def _map_on_axis_0(arrays: Sequence[Any], axes: Sequence[Any], positions: list[int]) -> Any:
    """Returns the arrays at `positions` with the mapped axis first, broadcast if they lack it."""
    return _bindings.jax().vmap(lambda *xs: [xs[i] for i in positions], tuple(axes))(*arrays)


def are_zero(tangents: Sequence[Any]) -> bool:
    """Returns whether all are symbolic zeros. A rule that ran on them could turn 0 into NaN."""
    return all(isinstance(t, _bindings.jax("interpreters.ad").Zero) for t in tangents)


def varying_tangents(arrays: Sequence[Any], tangents: Sequence[Any]) -> dict[int, Any]:
    """Returns the tangents that are not symbolic zeros, by the position of their array."""
    jax, zero = _bindings.jax(), _bindings.jax("interpreters.ad").Zero
    pairs = enumerate(zip(arrays, tangents, strict=True))
    return {i: t for i, (x, t) in pairs if not isinstance(t, zero) and is_inexact(jax.typeof(x))}


def partial_jvp(function: Any, arrays: Sequence[Any], tangents: dict[int, Any]) -> Any:
    """Returns the tangent of `function(*arrays)`, where only the arrays in `tangents` vary."""

    def of_varying(varying: dict[int, Any]) -> Any:
        return function(*[varying.get(i, x) for i, x in enumerate(arrays)])

    return _bindings.jax().jvp(of_varying, [{i: arrays[i] for i in tangents}], [tangents])[1]


def zero_tangent(array: Any) -> Any:
    """Returns the symbolic zero for the tangent of an array or a token."""
    return _bindings.jax("interpreters.ad").Zero(_bindings.jax().typeof(array).to_tangent_aval())


def add_tangents(parts: Sequence[Sequence[Any]]) -> list[Any]:
    """Adds several lists of tangents, entry by entry."""
    return [sum(terms[1:], terms[0]) for terms in zip(*parts, strict=True)]
