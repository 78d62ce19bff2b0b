"""Declared kernels as JAX functions, and helpers for lowering rules."""

from stablehlo_ext.tools.jax.checking import check
from stablehlo_ext.tools.jax.primitives import primitive
from stablehlo_ext.tools.jax.rules import result_shapes, result_types, shape_value, size_value
from stablehlo_ext.tools.jax.tracing import traced

__all__ = [
    "check",
    "primitive",
    "result_shapes",
    "result_types",
    "shape_value",
    "size_value",
    "traced",
]
