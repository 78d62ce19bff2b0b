"""The known bugs of the reference interpreter, and the rewrites that avoid them."""

from __future__ import annotations

from typing import Any

import ml_dtypes
import numpy as np

from stablehlo_ext._bindings import Value, attribute_names, ir, stablehlo
from stablehlo_ext.attributes.literals import named_attribute
from stablehlo_ext.consumers.products import apply_dot_algorithm, zeros_if_empty
from stablehlo_ext.consumers.workaround import Workaround, WorkaroundPass
from stablehlo_ext.dynamic.sorting import compare_in_total_order
from stablehlo_ext.passes.decompose.division import SAFE_DIVISION
from stablehlo_ext.passes.editing import int_attr
from stablehlo_ext.passes.precision import (
    accumulate_widely,
    compute_in,
    convert_to_the_body,
    reduce_in_f32,
)
from stablehlo_ext.passes.tensor_rewrites import on_tensors
from stablehlo_ext.tensor.tensor import Tensor, elementwise
from stablehlo_ext.types.dims import element_type, shape, tensor_type
from stablehlo_ext.types.dtypes import element_info


def _honour_total_order(compare: ir.Operation) -> list[Value] | None:
    if "TOTALORDER" not in str(named_attribute(compare, "compare_type")):
        return None
    lhs, rhs = compare.operands
    return [compare_in_total_order(lhs, rhs, compare.attributes["comparison_direction"])]


def _copy_inputs(scatter: ir.Operation) -> None:
    for i in range(len(scatter.results)):
        scatter.operands[i] = stablehlo.convert(scatter.operands[i].type, scatter.operands[i])


def _signed_indices(op: ir.Operation) -> None:
    first = {"stablehlo.scatter": len(op.results), "stablehlo.dynamic_update_slice": 2}.get(
        op.name, 1
    )
    for i in [first] if op.name == "stablehlo.scatter" else range(first, len(op.operands)):
        if (index := Tensor(op.operands[i])).kind == "u":
            op.operands[i] = index.astype(np.uint64).minimum(2**62).astype(np.int64).value


def _zeroth_power(op: ir.Operation, a: Tensor, b: Tensor) -> list[Tensor] | None:
    return [(b == 0).where(1, elementwise("power", a, b))] if a.kind == "c" else None


def _is_tiny(element: ir.Type) -> bool:
    return isinstance(element, ir.FloatType) and element.width <= 8


def _compute_in_f32(op: ir.Operation) -> None:
    if _is_tiny(element_type(op.result)):
        compute_in(op, ir.F32Type.get(), len(op.operands))


def _saturate(convert: ir.Operation, x: Tensor) -> None:
    target = element_type(convert.result)
    if _is_tiny(target) and element_info(target).bits < 8:
        finfo: Any = ml_dtypes.finfo
        largest = float(finfo(element_info(target).dtype).max)
        wide = x.astype(np.float64)
        convert.operands[0] = wide.minimum(largest).maximum(-largest).value


def _scale_nan(convert: ir.Operation) -> None:
    if str(element_type(convert.operands[0])) == "f8E8M0FNU":
        wide = Tensor(convert.operands[0]).astype(np.float32)
        convert.operands[0] = (wide == np.inf).where(np.nan, wide).value


def _in_plain_layout(op: ir.Operation, x: Tensor, kernel: Tensor) -> list[Tensor]:
    numbers = stablehlo.ConvDimensionNumbers(op.attributes["dimension_numbers"])
    x_axes = [
        numbers.input_batch_dimension,
        numbers.input_feature_dimension,
        *numbers.input_spatial_dimensions,
    ]
    kernel_axes = [numbers.kernel_output_feature_dimension, numbers.kernel_input_feature_dimension]
    axes = [
        numbers.output_batch_dimension,
        numbers.output_feature_dimension,
        *numbers.output_spatial_dimensions,
    ]
    spatial = list(range(2, x.ndim))
    plain = stablehlo.ConvDimensionNumbers.get(0, 1, spatial, 1, 0, spatial, 0, 1, spatial)
    sizes = shape(op.result)
    y = ir.Operation.create(
        op.name,
        [tensor_type([sizes[axis] for axis in axes], element_type(op.result))],
        [
            x.transpose(x_axes).value,
            kernel.transpose(kernel_axes + numbers.kernel_spatial_dimensions).value,
        ],
        {name: op.attributes[name] for name in attribute_names(op)} | {"dimension_numbers": plain},
    )
    return [Tensor(y.result).transpose(np.argsort(axes).tolist())]


def _keep_nan(op: ir.Operation, x: Tensor) -> list[Tensor]:
    rounded = stablehlo.reduce_precision(
        x.value, int_attr(op, "exponent_bits"), int_attr(op, "mantissa_bits")
    )
    return [(x != x).where(x, Tensor(rounded))]


INTERPRETER_WORKAROUNDS = WorkaroundPass(
    "interpreter-workarounds",
    "Avoids the bugs of the reference interpreter.",
    [
        Workaround("total_order", "It ignores `TOTALORDER`.", "compare", _honour_total_order),
        Workaround(
            "scatter_in_place",
            "It scatters in place, which other users of the input see.",
            "scatter",
            _copy_inputs,
            fixed_in="0.12",
        ),
        Workaround(
            "empty_product",
            "It crashes on a sum of no products.",
            "dot_general convolution",
            on_tensors(zeros_if_empty),
        ),
        Workaround(
            "dot_algorithm",
            "It does not round the operands to the types of the `algorithm`.",
            "dot_general",
            on_tensors(apply_dot_algorithm),
        ),
        Workaround(
            "narrow_products",
            "It sums products in the type of the result, or of the operands, however narrow.",
            "dot_general convolution dynamic_conv",
            on_tensors(accumulate_widely),
        ),
        Workaround(
            "wider_body",
            "It does not convert the inputs to the type of a wider body.",
            "reduce reduce_window scatter select_and_scatter",
            convert_to_the_body,
        ),
        Workaround(
            "narrow_sum",
            "It rounds after each step, so that a sum of ones in bf16 stalls at 256.",
            "reduce reduce_window",
            reduce_in_f32,
        ),
        Workaround(
            "unsigned_index",
            "It reads an unsigned index as signed.",
            "dynamic_slice dynamic_update_slice gather dynamic_gather scatter",
            _signed_indices,
            fixed_in="0.12",
        ),
        Workaround(
            "integer_division",
            "It crashes on an integer division by zero, and can give 0 where one overflows.",
            "divide remainder",
            SAFE_DIVISION,
        ),
        Workaround(
            "complex_power",
            "It gives NaN for a complex 0 to the power of 0.",
            "power",
            on_tensors(_zeroth_power),
        ),
        Workaround(
            "tiny_floats",
            "In floats of 8 bits or fewer, these give NaN or 0 for some ordinary inputs.",
            "ceil floor round_nearest_afz round_nearest_even reduce_precision "
            "cbrt divide exponential exponential_minus_one log log_plus_one power rsqrt tan",
            _compute_in_f32,
        ),
        Workaround(
            "tiny_infinity",
            "It turns an infinity into 0 in the 4- and 6-bit floats.",
            "convert",
            on_tensors(_saturate),
        ),
        Workaround(
            "scale_nan",
            "It converts the NaN of f8E8M0FNU to an infinity.",
            "convert",
            _scale_nan,
            fixed_in="0.12",
        ),
        Workaround(
            "spatial_order",
            "It mixes up spatial dimensions that are out of order.",
            "convolution",
            on_tensors(_in_plain_layout),
            fixed_in="0.12",
        ),
    ],
)
# StableHLO's own tests expect this behaviour, so `--interpret` leaves it.
INTERPRETER_LIKE_XLA = WorkaroundPass(
    "interpreter-like-xla",
    "Makes the interpreter follow XLA where upstream's tests do not.",
    [
        Workaround(
            "nan_precision",
            "With no mantissa bits, it turns NaN into an infinity.",
            "reduce_precision",
            on_tensors(_keep_nan),
        ),
    ],
)
