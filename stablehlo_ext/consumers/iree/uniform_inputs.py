"""Reductions whose input IREE finds to be one constant, such as the divisor of an average pool.

IREE 3.14 moves that constant into the body, and then applies the body once for each vector of
elements. So an input that it may fold is made to depend on the position.
"""

from __future__ import annotations

from collections.abc import Sequence

from stablehlo_ext._bindings import Value, defining_op, ir, stablehlo
from stablehlo_ext.ops.symbols import is_public
from stablehlo_ext.passes.constants import CONSTANT
from stablehlo_ext.passes.decompose.bodies import combiner_of
from stablehlo_ext.passes.decompose.choices import splat_of
from stablehlo_ext.passes.editing import ints_attr
from stablehlo_ext.tensor.extents import same_size
from stablehlo_ext.tensor.indexing import iota
from stablehlo_ext.tensor.tensor import Tensor, full
from stablehlo_ext.tensor.vectorize import ELEMENTWISE
from stablehlo_ext.types.dims import element_type

_IDEMPOTENT = ("maximum", "minimum", "and", "or")
# Their results may be constants, whatever their operands are.
_UNKNOWN = {
    "func.call",
    *[
        f"stablehlo.{name}"
        for name in "case composite get_dimension_size get_tuple_element if while".split()
    ],
}


def _operands_that_stay(op: ir.Operation) -> list[Value]:
    """The operands that no folding removes. It does remove some, as in `n * 0` and `n == n`."""
    operands: list[Value] = list(op.operands)
    if op.name in _UNKNOWN:
        return []
    if op.name in ELEMENTWISE and len(operands) > 1 and op.name != "stablehlo.select":
        return [] if isinstance(element_type(operands[0]), ir.IntegerType) else operands
    return operands if op.name in ("stablehlo.dot_general", "stablehlo.gather") else operands[:1]


def _may_be_uniform(value: Value) -> bool:
    """Whether `value` may follow from no argument and no constant of several numbers."""
    pending, seen = [value], set[Value]()
    while pending:
        if (value := pending.pop()) in seen:
            continue
        seen.add(value)
        if (op := defining_op(value)) is None:
            owner = ir.BlockArgument(value).owner.owner.operation
            if owner.name == "func.func" and is_public(owner):
                return False
        elif op.name != CONSTANT:
            pending += _operands_that_stay(op)
        elif splat_of(value) is None and not isinstance(element_type(value), ir.ComplexType):
            return False
    return True


def _reduced_axes(op: ir.Operation) -> Sequence[int]:
    """The axes of the first operand along which `op` combines elements."""
    if op.name == "stablehlo.reduce":
        return ints_attr(op, "dimensions")
    if op.name == "stablehlo.reduce_window":
        return [axis for axis, size in enumerate(ints_attr(op, "window_dimensions")) if size > 1]
    if op.name == "stablehlo.dot_general":
        numbers = stablehlo.DotDimensionNumbers(op.attributes["dot_dimension_numbers"])
        return list(numbers.lhs_contracting_dimensions)
    layout = stablehlo.ConvDimensionNumbers(op.attributes["dimension_numbers"])
    return [layout.input_feature_dimension, *layout.input_spatial_dimensions]


def hide_uniform_inputs(op: ir.Operation, *operands: Tensor) -> None:
    """Selects each input that may be uniform, by a test of the position that is always true."""
    axes = [axis for axis in _reduced_axes(op) if not same_size(operands[0].shape[axis], 1)]
    is_product = not len(op.regions)
    if not axes or (not is_product and combiner_of(op) in _IDEMPOTENT):
        return
    for i, x in enumerate(operands[: len(op.results)]):
        if all(map(_may_be_uniform, op.operands if is_product else [x.value])):
            # It depends on `x`, or IREE would share it among reductions, as a tensor in memory.
            always = (x == 0).where(0, iota(x.shape, axes[-1])) * 2 != 1
            op.operands[i] = always.where(x, full((), 0, x.dtype)).value
