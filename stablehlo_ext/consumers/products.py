"""The corrections of products that several engines need."""

from __future__ import annotations

from stablehlo_ext._bindings import ir, stablehlo
from stablehlo_ext.passes.precision import compute_in, convert_operand
from stablehlo_ext.tensor.extents import Extent, same_size
from stablehlo_ext.tensor.tensor import Tensor, full
from stablehlo_ext.types.dims import element_type, is_dynamic


def zeros_if_empty(product: ir.Operation, *operands: Tensor) -> list[Tensor] | None:
    """The zeros that a product gives, if one of its operands is empty."""
    if not any(same_size(size, 0) for x in operands for size in x.shape):
        return None
    sizes = product.result.type.shape
    if is_dynamic(product.result.type):
        if product.name != "stablehlo.dot_general":
            return None
        sizes = _dot_shape(product, *operands)
    return [full(sizes, 0, element_type(product.result))]


def _dot_shape(dot: ir.Operation, lhs: Tensor, rhs: Tensor) -> list[Extent]:
    numbers = stablehlo.DotDimensionNumbers(dot.attributes["dot_dimension_numbers"])
    left = numbers.lhs_batching_dimensions + numbers.lhs_contracting_dimensions
    right = numbers.rhs_batching_dimensions + numbers.rhs_contracting_dimensions
    return [
        *[lhs.shape[axis] for axis in numbers.lhs_batching_dimensions],
        *[size for axis, size in enumerate(lhs.shape) if axis not in left],
        *[size for axis, size in enumerate(rhs.shape) if axis not in right],
    ]


def apply_dot_algorithm(dot: ir.Operation, *_: Tensor) -> None:
    """Replaces the `algorithm` of a `dot_general` with conversions that round as it says.

    An algorithm of several steps stands in for a wider product, so its operands are not rounded.
    """
    if "algorithm" not in dot.attributes:
        return
    algorithm = stablehlo.DotAlgorithm(dot.attributes["algorithm"])
    del dot.attributes["algorithm"]
    if Tensor(dot.operands[0]).kind != "f":
        return
    if algorithm.num_primitive_operations == 1:
        for i, element in enumerate([algorithm.lhs_precision_type, algorithm.rhs_precision_type]):
            if str(element) == "tf32":  # No engine has this type.
                convert_operand(dot, i, ir.F32Type.get())
                dot.operands[i] = stablehlo.reduce_precision(dot.operands[i], 8, 10)
            else:
                convert_operand(dot, i, element)
    is_f64 = isinstance(algorithm.accumulation_type, ir.F64Type)
    compute_in(dot, ir.F64Type.get() if is_f64 else ir.F32Type.get(), 2)
