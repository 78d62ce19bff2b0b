"""Moves what IREE 3.14 gets wrong on complex numbers to their real and imaginary parts."""

from __future__ import annotations

from stablehlo_ext._bindings import ir
from stablehlo_ext.attributes.literals import named_attribute, to_numpy
from stablehlo_ext.consumers.iree.mapping import map_elements
from stablehlo_ext.consumers.workaround import Workaround, WorkaroundPass
from stablehlo_ext.kernels.matrices import make_complex
from stablehlo_ext.passes.complex_math import COMPLEX_FUNCTIONS
from stablehlo_ext.passes.decompose.pooling import decompose_reduce_window
from stablehlo_ext.passes.precision import repeat_on
from stablehlo_ext.passes.tensor_rewrites import on_tensors
from stablehlo_ext.tensor.tensor import Tensor, as_tensor
from stablehlo_ext.types.dims import element_type


def _function(op: ir.Operation, *operands: Tensor) -> list[Tensor] | None:
    if operands[0].kind != "c":
        return None
    return [map_elements(COMPLEX_FUNCTIONS[op.name.removeprefix("stablehlo.")], *operands)]


def _pad(op: ir.Operation, x: Tensor, fill: Tensor) -> list[Tensor] | None:
    if x.kind != "c":
        return None
    return [make_complex(repeat_on(op, x.real, fill.real), repeat_on(op, x.imag, fill.imag))]


def _window(op: ir.Operation, *operands: Tensor) -> list[Tensor] | None:
    is_complex = any(x.kind == "c" for x in operands)
    return decompose_reduce_window(op, *operands) if is_complex else None


def _constant(op: ir.Operation) -> list[Tensor] | None:
    if str(element_type(op.result)) != "complex<f64>":
        return None
    value = to_numpy(named_attribute(op, "value"))
    return [make_complex(as_tensor(value.real), as_tensor(value.imag))]


IREE_COMPLEX = WorkaroundPass(
    "iree-complex",
    "Computes in real and imaginary parts what IREE gets wrong on complex numbers.",
    [
        Workaround(
            "complex_window",
            "Its compiler crashes on a padded window of complex numbers.",
            "reduce_window",
            on_tensors(_window),
        ),
        Workaround(
            "complex_functions",
            "Its functions of complex numbers overflow, underflow or lose digits.",
            " ".join(COMPLEX_FUNCTIONS),
            on_tensors(_function),
        ),
        Workaround(
            "complex_pad",
            "Its compiler crashes on padding complex numbers.",
            "pad",
            on_tensors(_pad),
        ),
        Workaround(
            "complex_constant",
            "It cannot compile a constant of type `complex<f64>`.",
            "constant",
            on_tensors(_constant),
        ),
    ],
)
