"""JAX's double-precision kernels as their single-precision twins."""

from __future__ import annotations

from stablehlo_ext._bindings import Value, ir
from stablehlo_ext.attributes.values import attributes_of
from stablehlo_ext.core.operations import CUSTOM_CALL, target_of
from stablehlo_ext.declarations.registry import by_target
from stablehlo_ext.kernels import KERNELS
from stablehlo_ext.ops.shape_operands import cast
from stablehlo_ext.passes.base import Level, PassOptions, RewritePass
from stablehlo_ext.passes.driver import Rewrites
from stablehlo_ext.types.dims import with_element

_SINGLE = {"f64": "f32", "complex<f64>": "complex<f32>"}


def _narrowed(value: Value) -> ir.Type:
    element = str(value.type.element_type) if isinstance(value.type, ir.ShapedType) else ""
    return (
        with_element(value, ir.Type.parse(_SINGLE[element])) if element in _SINGLE else value.type
    )


def _narrow(op: ir.Operation) -> list[Value] | None:
    types = list(map(_narrowed, op.results))
    if types == list(op.results.types):
        return None
    target = target_of(op).replace("lapack_d", "lapack_s").replace("lapack_z", "lapack_c")
    attributes = {**attributes_of(op), "call_target_name": ir.StringAttr.get(target)}
    operands = [cast(value, _narrowed(value)) for value in op.operands]
    return list(ir.Operation.create(CUSTOM_CALL, types, operands, attributes).results)


def _rewrites(module: ir.Module, options: PassOptions) -> Rewrites:
    is_needed = "f64" not in options.element_types and "f32" in options.element_types
    return {f"@{target}": _narrow for target in by_target(KERNELS) if is_needed}


# It comes before the decomposition, whose tolerances depend on the precision.
NARROW_KERNELS = RewritePass(
    "narrow-kernels",
    "Calls JAX's kernels in single precision, for a consumer with no f64.",
    _rewrites,
    Level.CONSUMER,
)
