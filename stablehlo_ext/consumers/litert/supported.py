"""The ops that LiteRT takes. The general passes rewrite all others.

The list names what it has, because its converter cannot even parse an op of a newer StableHLO.
"""

from __future__ import annotations

from collections.abc import Callable

from stablehlo_ext._bindings import Value, ir
from stablehlo_ext.consumers.litert.reductions import is_max_pool, is_running_sum
from stablehlo_ext.consumers.litert.sorting import has_one_key
from stablehlo_ext.consumers.names import Names
from stablehlo_ext.passes.decompose.bodies import combiner_of
from stablehlo_ext.passes.decompose.elementwise import ACCURACY, is_total_order
from stablehlo_ext.passes.decompose.flat import is_flat_scatter
from stablehlo_ext.passes.decompose.reduce import plain_reduction
from stablehlo_ext.passes.decompose.slicing import padding_of
from stablehlo_ext.passes.driver import Predicate
from stablehlo_ext.types.dims import element_type

TYPES = ("f32", "i32", "i1")


def _element(value: Value) -> str:
    return str(element_type(value))


def _on(*elements: str) -> Predicate:
    """Selects the ops whose operands all have one of these element types."""
    return lambda op: all(_element(value) in elements for value in op.operands)


_on_numbers, _on_floats, _on_booleans = _on("f32", "i32"), _on("f32"), _on("i1")


def _compare(op: ir.Operation) -> bool:
    return _on_numbers(op) and not (_on_floats(op) and is_total_order(op))


def _pad(op: ir.Operation) -> bool:
    low, high, interior = padding_of(op)
    return min([0, *low, *high]) == 0 and not any(interior)


def _product(op: ir.Operation) -> bool:
    return _on_floats(op) and _element(op.result) == "f32"


def _reduce(op: ir.Operation) -> bool:
    names = ("and", "or") if _on_booleans(op) else ("add", "multiply", "maximum", "minimum")
    return plain_reduction(op) in names


def _scatter(op: ir.Operation) -> bool:
    """Its runtime does not know the converter's own form of any body that computes."""
    return len(op.results) == 1 and combiner_of(op) == "store" and is_flat_scatter(op)


_FORMS: dict[str, bool | Callable[[ir.Operation], bool]] = {
    """bitcast_convert broadcast_in_dim case concatenate constant dynamic_slice dynamic_update_slice
    gather if iota not reshape reverse select slice transpose while""": True,
    "abs add divide maximum minimum multiply negate sign subtract": _on_numbers,
    "atan2 ceil floor is_finite power remainder round_nearest_even": _on_floats,
    "cosine exponential log logistic rsqrt sine sqrt tan tanh": (
        lambda op: ACCURACY not in op.attributes
    ),
    "shift_right_arithmetic xor": _on("i32"),
    "and or": _on_booleans,
    "compare": _compare,
    "convert": _on_numbers,  # It fails to fold some comparisons of a converted boolean.
    "convolution dot_general": _product,
    "pad": _pad,
    "reduce": _reduce,
    "reduce_window": lambda op: is_max_pool(op) or is_running_sum(op),
    "scatter": _scatter,
    "sort": has_one_key,
}
SUPPORTED: Names = {
    **{f"stablehlo.{name}": form for names, form in _FORMS.items() for name in names.split()},
    "chlo.top_k": _on_numbers,
}
