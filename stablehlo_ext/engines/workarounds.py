"""Each known fault of the reference interpreter, and the way around it."""

from __future__ import annotations

from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import Value, attribute_names, ir, stablehlo
from stablehlo_ext.attributes.literals import named_attribute
from stablehlo_ext.core.operations import blocks
from stablehlo_ext.dynamic.sorting import compare_in_total_order
from stablehlo_ext.ops.sizes import cast
from stablehlo_ext.ops.tensor import Tensor, elementwise, full
from stablehlo_ext.rewrites.driver import Rewrite, number, on_tensors, retype, rewrite
from stablehlo_ext.types.dims import element_type, with_element
from stablehlo_ext.types.dtypes import element_info


def _honour_total_order(compare: ir.Operation) -> list[Value] | None:
    if "TOTALORDER" not in str(named_attribute(compare, "compare_type")):
        return None
    lhs, rhs = compare.operands
    return [compare_in_total_order(lhs, rhs, compare.attributes["comparison_direction"])]


def _copy_inputs(scatter: ir.Operation) -> None:
    for i in range(len(scatter.results)):
        scatter.operands[i] = stablehlo.reshape(scatter.operands[i].type, scatter.operands[i])


def _convert_operand(op: ir.Operation, index: int, element: ir.Type) -> None:
    op.operands[index] = cast(op.operands[index], with_element(op.operands[index], element))


def _compute_in(op: ir.Operation, element: ir.Type, operand_count: int) -> None:
    """Converts the first operands to `element`, and the result back from it."""
    for i in range(operand_count):
        _convert_operand(op, i, element)
    retype(op.result, with_element(op.result, element))


def _is_narrow(element: ir.Type) -> bool:
    return isinstance(element, ir.FloatType) and element.width < 32


def accumulate_widely(product: ir.Operation) -> None:
    result = element_type(product.result)
    alike = [element_type(v) for v in (product.result, *product.operands[:2])]
    alike = [e for e in alike if element_info(e).kind == element_info(result).kind]
    widest = max(alike, key=lambda element: element_info(element).bits)
    widest = ir.F32Type.get() if _is_narrow(widest) else widest
    _compute_in(product, widest, 2)


def _reduce_in_f32(op: ir.Operation) -> None:
    body = blocks(op)[-1]
    steps = [step.operation for step in body.operations][:-1]
    is_plain = len(steps) == 1 and set(steps[0].operands) == set(body.arguments)
    if not is_plain or steps[0].name not in ("stablehlo.add", "stablehlo.multiply"):
        return
    if _is_narrow(element_type(op.result)):
        for value in (*body.arguments, steps[0].result):
            value.set_type(with_element(value, ir.F32Type.get()))
        _compute_in(op, ir.F32Type.get(), 2)


def _convert_to_the_body(op: ir.Operation) -> None:
    count, elements = len(op.results), [element_type(result) for result in op.results]
    positions = {
        "stablehlo.scatter": [*range(count), *range(count + 1, 2 * count + 1)],
        "stablehlo.select_and_scatter": [1, 2],
    }.get(op.name, range(2 * count))
    for i, element in zip(positions, elements * 2, strict=True):
        _convert_operand(op, i, element)


def _signed_indices(op: ir.Operation) -> None:
    first = {"stablehlo.scatter": len(op.results), "stablehlo.dynamic_update_slice": 2}.get(
        op.name, 1
    )
    for i in [first] if op.name == "stablehlo.scatter" else range(first, len(op.operands)):
        if (index := Tensor(op.operands[i])).kind == "u":
            op.operands[i] = index.astype(np.uint64).minimum(2**62).astype(np.int64).value


def _divide_as_xla(op: ir.Operation, a: Tensor, b: Tensor) -> list[Tensor] | None:
    """The spec leaves the result open. XLA gives all ones, and leaves the whole remainder."""
    if a.kind not in "iu":
        return None
    is_zero, ones = b == full((), 0, b.dtype), ~full((), 0, a.dtype)
    # The smallest integer over -1 overflows, and XLA wraps it.
    negates = b == (ones if a.kind == "i" else full((), 0, b.dtype))
    divisor = (is_zero | negates).where(full((), 1, b.dtype), b)
    safe = elementwise(op.name.partition(".")[2], a, divisor)
    if op.name == "stablehlo.remainder":
        return [is_zero.where(a, safe)]
    return [is_zero.where(ones, negates.where(-safe, safe))]


SAFE_DIVISION = on_tensors(_divide_as_xla)


def _zeroth_power(op: ir.Operation, a: Tensor, b: Tensor) -> list[Tensor] | None:
    return [(b == 0).where(1, elementwise("power", a, b))] if a.kind == "c" else None


def _empty_sum(op: ir.Operation, *operands: Tensor) -> list[Tensor] | None:
    result = Tensor(op.result)
    return [full(result.shape, 0, result.dtype)] if any(0 in x.shape for x in operands) else None


def _is_tiny(element: ir.Type) -> bool:
    return isinstance(element, ir.FloatType) and element.width <= 8


def _compute_in_f32(op: ir.Operation) -> None:
    if _is_tiny(element_type(op.result)):
        _compute_in(op, ir.F32Type.get(), len(op.operands))


def _saturate(convert: ir.Operation) -> None:
    target = element_type(convert.result)
    if _is_tiny(target) and element_info(target).bits < 8:
        finfo: Any = ml_dtypes.finfo
        most = float(finfo(element_info(target).dtype).max)
        wide = Tensor(convert.operands[0]).astype(np.float64)
        convert.operands[0] = wide.minimum(most).maximum(-most).value


def _scale_nan(convert: ir.Operation) -> None:
    if str(element_type(convert.operands[0])) == "f8E8M0FNU":
        wide = Tensor(convert.operands[0]).astype(np.float32)
        convert.operands[0] = (wide == np.inf).where(np.nan, wide).value


def _in_plain_layout(op: ir.Operation, x: Tensor, kernel: Tensor) -> list[Tensor]:
    how = stablehlo.ConvDimensionNumbers(op.attributes["dimension_numbers"])
    x_axes = [how.input_batch_dimension, how.input_feature_dimension, *how.input_spatial_dimensions]
    kernel_axes = [how.kernel_output_feature_dimension, how.kernel_input_feature_dimension]
    axes = [
        how.output_batch_dimension,
        how.output_feature_dimension,
        *how.output_spatial_dimensions,
    ]
    spatial = list(range(2, x.ndim))
    plain = stablehlo.ConvDimensionNumbers.get(0, 1, spatial, 1, 0, spatial, 0, 1, spatial)
    sizes = Tensor(op.result).shape
    y = ir.Operation.create(
        op.name,
        [ir.RankedTensorType.get([sizes[axis] for axis in axes], element_type(op.result))],
        [
            x.transpose(x_axes).value,
            kernel.transpose(kernel_axes + how.kernel_spatial_dimensions).value,
        ],
        {name: op.attributes[name] for name in attribute_names(op)} | {"dimension_numbers": plain},
    )
    return [Tensor(y.result).transpose(np.argsort(axes).tolist())]


def _keep_nan(op: ir.Operation, x: Tensor) -> list[Tensor]:
    rounded = stablehlo.reduce_precision(
        x.value, number(op, "exponent_bits"), number(op, "mantissa_bits")
    )
    return [(x != x).where(x, Tensor(rounded))]


class Workaround(NamedTuple):
    fault: str
    ops: str
    rule: Rewrite
    before: str | None = None  # The first jaxlib that was seen not to need it.
    is_intended: bool = False  # StableHLO's own tests expect it, though XLA differs.


WORKAROUNDS = [
    Workaround("It ignores `TOTALORDER`.", "compare", _honour_total_order),
    Workaround(
        "It scatters in place, which other users of the input see.", "scatter", _copy_inputs, "0.12"
    ),
    Workaround(
        "It dies of a sum of no products.", "dot_general convolution", on_tensors(_empty_sum)
    ),
    Workaround(
        "It sums products in the type of the result, or of the operands, however narrow.",
        "dot_general convolution dynamic_conv",
        accumulate_widely,
    ),
    Workaround(
        "It does not convert the inputs to the type of a wider body.",
        "reduce reduce_window scatter select_and_scatter",
        _convert_to_the_body,
    ),
    Workaround(
        "It rounds after each step, so that a sum of ones in bf16 stalls at 256.",
        "reduce reduce_window",
        _reduce_in_f32,
    ),
    Workaround(
        "It reads an unsigned index as signed.",
        "dynamic_slice dynamic_update_slice gather dynamic_gather scatter",
        _signed_indices,
    ),
    Workaround(
        "It dies of an integer division by zero, and can give 0 where one overflows.",
        "divide remainder",
        SAFE_DIVISION,
    ),
    Workaround(
        "It gives NaN for a complex 0 to the power of 0.", "power", on_tensors(_zeroth_power)
    ),
    Workaround(
        "In floats of 8 bits or fewer, these give NaN or 0 for some ordinary inputs.",
        "ceil floor round_nearest_afz round_nearest_even reduce_precision "
        "cbrt divide exponential exponential_minus_one log log_plus_one power rsqrt tan",
        _compute_in_f32,
    ),
    Workaround("It turns an infinity into 0 in the 4- and 6-bit floats.", "convert", _saturate),
    Workaround("It converts the NaN of f8E8M0FNU to an infinity.", "convert", _scale_nan, "0.12"),
    Workaround(
        "It mixes up spatial dimensions that are out of order.",
        "convolution",
        on_tensors(_in_plain_layout),
        "0.12",
    ),
    Workaround(
        "With no mantissa bits, it turns NaN into an infinity.",
        "reduce_precision",
        on_tensors(_keep_nan),
        is_intended=True,
    ),
]


def work_around_faults(module: ir.Module, *, like_upstream: bool = False) -> None:
    for row in WORKAROUNDS:
        is_present = row.before is None or _bindings.jaxlib_is_before(row.before)
        if is_present and not (like_upstream and row.is_intended):
            rewrite(module, {f"stablehlo.{name}": row.rule for name in row.ops.split()})
