"""The ops that IREE 3.14 cannot compile. Most of them it lacks only at dynamic sizes."""

from __future__ import annotations

from stablehlo_ext._bindings import ir, stablehlo
from stablehlo_ext.consumers.engine import ONLY_IN_XLA
from stablehlo_ext.consumers.names import Selection, always
from stablehlo_ext.passes.decompose.contractions import is_matrix_product
from stablehlo_ext.passes.decompose.gather import gathers_elements
from stablehlo_ext.passes.decompose.scatter import IN_BOUNDS
from stablehlo_ext.passes.decompose.slicing import padding_of
from stablehlo_ext.passes.driver import Predicate
from stablehlo_ext.passes.editing import int_attr
from stablehlo_ext.passes.tensor_rewrites import is_dynamic_op
from stablehlo_ext.types.dims import element_type, is_dynamic, shape


def _pad(op: ir.Operation) -> bool:
    """At dynamic sizes, it can only add elements at the edges."""
    low, high, interior = padding_of(op)
    return is_dynamic_op(op) and (min(*low, *high) < 0 or any(interior))


def is_native_gather(op: ir.Operation) -> bool:
    """Whether IREE takes a gather at any size. It mistakes one from a vector for another op."""
    return gathers_elements(op) and len(shape(op.operands[0])) > 1


def _gather(op: ir.Operation) -> bool:
    return any(is_dynamic(value.type) for value in op.operands) and not is_native_gather(op)


def _scatter(op: ir.Operation) -> bool:
    return is_dynamic_op(op) and IN_BOUNDS not in op.attributes and shape(op.operands[0]) != ()


def _convolution(op: ir.Operation) -> bool:
    """It takes a dynamic convolution only if the batch alone is dynamic, and there is one group."""
    x, kernel = op.operands
    batch = stablehlo.ConvDimensionNumbers(op.attributes["dimension_numbers"]).input_batch_dimension
    sizes = [*shape(x)[:batch], *shape(x)[batch + 1 :], *shape(kernel)]
    groups = int_attr(op, "batch_group_count") * int_attr(op, "feature_group_count")
    return is_dynamic_op(op) and (groups > 1 or not all(isinstance(size, int) for size in sizes))


def _where_ranked(predicate: Predicate) -> Predicate:
    """No rewrite takes an unranked tensor, so such an op is left to IREE's own error."""

    def is_unsupported(op: ir.Operation) -> bool:
        types = [value.type for value in (*op.operands, *op.results)]
        return not any(isinstance(t, ir.UnrankedTensorType) for t in types) and predicate(op)

    return is_unsupported


_SOME_FORMS: Selection = {
    "convolution": _convolution,
    "dot_general": lambda op: is_dynamic_op(op) and not is_matrix_product(op),
    "dynamic_slice": is_dynamic_op,
    "dynamic_update_slice": is_dynamic_op,
    "gather": _gather,
    "optimization_barrier": is_dynamic_op,
    "pad": _pad,
    "reduce_window": is_dynamic_op,
    "scatter": _scatter,
    # It refuses most of these, and breaks ties the wrong way in the others.
    "select_and_scatter": lambda op: shape(op.result) != (),
}
UNSUPPORTED: Selection = {
    **ONLY_IN_XLA,
    **{f"stablehlo.dynamic_{name}": always for name in ("conv", "gather", "pad", "reshape")},
    **{f"stablehlo.{name}": _where_ranked(predicate) for name, predicate in _SOME_FORMS.items()},
}


def _bitcast(op: ir.Operation) -> bool:
    """At dynamic sizes it cannot change the width. A workaround first turns floats to integers."""
    sides = op.operands[0], op.result
    are_integers = all(isinstance(element_type(value), ir.IntegerType) for value in sides)
    return are_integers and is_dynamic_op(op) and len(shape(sides[0])) != len(shape(sides[1]))


# It lacks these too, but `decompose` with no consumer leaves them.
ALSO_UNSUPPORTED: Selection = {
    "stablehlo.bitcast_convert": _where_ranked(_bitcast),
    "stablehlo.reduce_precision": _where_ranked(is_dynamic_op),
    "stablehlo.remainder": lambda op: isinstance(element_type(op.result), ir.F64Type),
}
