"""A kernel's traced decomposition, as a JAX function of one call's operands."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from stablehlo_ext import _bindings
from stablehlo_ext.declarations.kernel import Kernel
from stablehlo_ext.jax.avals import (
    avals_of,
    explicit_mesh,
    format_aval,
    named_sharding,
    shape_of,
    spec_of,
)
from stablehlo_ext.jax.calls import Call
from stablehlo_ext.jax.shapes import infer_types
from stablehlo_ext.jax.sharding import result_avals
from stablehlo_ext.jax.tracing import flat_function


def is_traced(kernel: type[Kernel]) -> bool:
    """Returns whether the kernel's decomposition is a JAX function, which JAX can differentiate."""
    return hasattr(kernel.decompose, "jax_function")


def run_reference(call: Call, arrays: Sequence[Any]) -> list[Any]:
    """Returns what the primitive would, computed by the traced decomposition."""
    jax, avals = _bindings.jax(), avals_of(arrays)
    types = infer_types(call, avals)
    keywords = {name: types.values[name] for name in call.values}
    function = flat_function(call.kernel, vars(call.kernel.decompose)["jax_function"], keywords)
    wanted = result_avals(call, avals)

    def run(*operands: Any) -> list[Any]:
        results, name = function(*operands), f"{call.schema.name}.decompose"
        if len(results) != len(types.outputs):
            raise ValueError(f"{name} must return {len(types.outputs)} values, got {len(results)}")
        for (field, aval), found in zip(types.outputs, avals_of(results), strict=True):
            if (expected := format_aval(aval)) != (got := format_aval(found)):
                raise ValueError(f"{name} must return {expected} for {field.name}, got {got}")
        return call.returned([(f, x) for (f, _), x in zip(types.outputs, results, strict=True)])

    if (mesh := explicit_mesh(avals)) is None or any(shape_of(a) is None for a in avals):
        results = run(*arrays)
    else:
        # The decomposition was not written for sharded types, so XLA chooses its shardings.
        shardings = [named_sharding(mesh, spec_of(aval)) for aval in wanted]
        with jax.sharding.use_abstract_mesh(mesh):
            automatic = jax.sharding.auto_axes(run, axes=mesh.explicit_axes, out_sharding=shardings)
            results = automatic(*arrays)
    return [_bindings.vary_like(x, aval) for x, aval in zip(results, wanted, strict=True)]
