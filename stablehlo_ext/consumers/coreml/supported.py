"""The ops that stablehlo-coreml 0.1.6 converts faithfully. The general passes rewrite all others.

An op is left out if its result would rest on something that Core ML does not specify, such as the
order of ties in a sort.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from stablehlo_ext._bindings import defining_op, ir, stablehlo
from stablehlo_ext.consumers.names import Names
from stablehlo_ext.passes.constants import CONSTANT
from stablehlo_ext.passes.decompose.bodies import combiner_of
from stablehlo_ext.passes.decompose.choices import splat_of
from stablehlo_ext.passes.decompose.elementwise import ACCURACY, is_total_order
from stablehlo_ext.passes.decompose.flat import is_flat_scatter
from stablehlo_ext.passes.decompose.pooling import window_of
from stablehlo_ext.passes.decompose.reduce import plain_reduction
from stablehlo_ext.passes.decompose.slicing import padding_of
from stablehlo_ext.passes.driver import Predicate
from stablehlo_ext.passes.editing import int_attr, ints_attr
from stablehlo_ext.passes.tensor_rewrites import is_dynamic_op
from stablehlo_ext.types.dims import element_type

TYPES = ("f32", "i32", "i1")
MAX_RANK = 5
_MAX_WINDOW = 256  # Pooling reads each window whole, so a running sum would be quadratic.
_ARITHMETIC = ("add", "multiply", "maximum", "minimum")


def rank_of(op: ir.Operation) -> int:
    """The highest rank among the operands and the results of `op`."""
    types = [value.type for value in (*op.operands, *op.results)]
    return max((t.rank for t in types if isinstance(t, ir.RankedTensorType)), default=0)


def _on(*elements: str) -> Predicate:
    """Selects the ops whose operands all have one of these element types."""
    return lambda op: all(str(element_type(value)) in elements for value in op.operands)


_on_numbers, _on_floats, _on_booleans = _on("f32", "i32"), _on("f32"), _on("i1")


def _convolution(op: ir.Operation) -> bool:
    """In three dimensions, the kernel must be a constant."""
    kernel, rank = defining_op(op.operands[1]), rank_of(op)
    has_rank = rank in (3, 4) or (rank == 5 and kernel is not None and kernel.name == CONSTANT)
    return has_rank and _on_floats(op) and int_attr(op, "batch_group_count") == 1


def _gather(op: ir.Operation) -> bool:
    """NumPy's `take`, or indices into the leading dimensions. Most other forms take it a loop."""
    numbers = stablehlo.GatherDimensionNumbers(op.attributes["dimension_numbers"])
    (x, starts), axes = op.operands, numbers.start_index_map
    if rank_of(op) > MAX_RANK or not axes:
        return False
    count, sizes = starts.type.rank - 1, ints_attr(op, "slice_sizes")
    if len(axes) > 1 and (axes != list(range(len(axes))) or not count or 1 in sizes[len(axes) :]):
        return False
    others = [*range(axes[0]), *range(axes[0] + count, op.result.type.rank)]
    return bool(
        (numbers.collapsed_slice_dims, numbers.offset_dims) == (axes, others)
        and (numbers.index_vector_dim, numbers.operand_batching_dims) == (count, [])
        and sizes == [1 if i in axes else size for i, size in enumerate(x.type.shape)]
    )


def _pad(op: ir.Operation) -> bool:
    """It would pad integers as floats."""
    low, high, interior = padding_of(op)
    only_adds_edges = min([*low, *high], default=-1) >= 0 and not any(interior)
    is_constant = splat_of(op.operands[1]) is not None
    return only_adds_edges and is_constant and _on_floats(op)


def _reduce(op: ir.Operation) -> bool:
    names = ("and", "or") if _on_booleans(op) else _ARITHMETIC
    return plain_reduction(op) in names and bool(ints_attr(op, "dimensions"))


def _reduce_window(op: ir.Operation) -> bool:
    """Small pools of floats in up to three dimensions. It would pool integers as floats."""
    if plain_reduction(op) not in ("add", "maximum") or not _on_floats(op):
        return False
    window = window_of(op, rank_of(op))
    return (
        0 < rank_of(op) <= MAX_RANK
        and all(d.base_dilation == d.dilation == 1 and min(d.low, d.high) >= 0 for d in window)
        and sum(d.extent > 1 or d.stride > 1 for d in window) <= 3
        and math.prod(d.extent for d in window) <= _MAX_WINDOW
    )


def _scatter(op: ir.Operation) -> bool:
    names = ["store", *_ARITHMETIC] if _on_numbers(op) else ["store"]
    return len(op.results) == 1 and combiner_of(op) in names and is_flat_scatter(op)


def _if_static(has_form: Callable[[ir.Operation], bool]) -> Predicate:
    """A dynamic op is reported as it is, since no rewrite would make it static."""
    return lambda op: is_dynamic_op(op) or has_form(op)


_FORMS: dict[str, Predicate] = {
    """broadcast_in_dim concatenate constant convert dynamic_slice dynamic_update_slice iota reshape
    reverse select slice transpose while""": lambda op: True,
    "abs add divide maximum minimum multiply negate sign subtract": _on_numbers,
    "atan2 ceil dot_general floor is_finite power round_nearest_even": _on_floats,
    "cosine exponential log logistic rsqrt sine sqrt tan tanh": (
        lambda op: ACCURACY not in op.attributes
    ),
    "and not or xor": _on_booleans,
    "compare": lambda op: not (_on_floats(op) and is_total_order(op)),
    "convolution": _convolution,
    "gather": _gather,
    "pad": _pad,
    "reduce": _reduce,
    "reduce_window": _reduce_window,
    "remainder": _on("i32"),  # It rounds the quotient of floats.
    "scatter": _scatter,
}
SUPPORTED: Names = {
    **{
        f"stablehlo.{name}": _if_static(has_form)
        for names, has_form in _FORMS.items()
        for name in names.split()
    },
    "chlo.erf": _on_floats,
}
