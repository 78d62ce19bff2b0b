"""Declared kernels as JAX functions, and helpers for lowering rules."""

from stablehlo_ext.jax.exporting import export
from stablehlo_ext.jax.lowering import result_shapes, result_types, shape_value, size_value
from stablehlo_ext.jax.primitives import primitive
from stablehlo_ext.jax.registration import register
from stablehlo_ext.jax.rules import jvp, transpose, vjp
from stablehlo_ext.jax.stubs import function
from stablehlo_ext.jax.testing.check import check
from stablehlo_ext.jax.testing.opcheck import opcheck
from stablehlo_ext.jax.tracing import traced

__all__ = [
    "check",
    "export",
    "function",
    "jvp",
    "opcheck",
    "primitive",
    "register",
    "result_shapes",
    "result_types",
    "shape_value",
    "size_value",
    "traced",
    "transpose",
    "vjp",
]
