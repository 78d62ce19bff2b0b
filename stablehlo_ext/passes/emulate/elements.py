"""Finding the element types that an op uses."""

from __future__ import annotations

from stablehlo_ext._bindings import defining_op, ir, parent_of
from stablehlo_ext.core.operations import defined_values
from stablehlo_ext.ops.symbols import is_public
from stablehlo_ext.types.avals import leaf_types
from stablehlo_ext.types.dtypes import ELEMENT_TYPES

ALL_TYPES = frozenset(row.mlir for row in ELEMENT_TYPES)
# The ops that carry a value between an emulated type and its parts, and the signatures around them.
CONVERSIONS = {
    "func.func",
    "func.return",
    *[f"stablehlo.{name}" for name in "bitcast_convert complex convert imag real return".split()],
}


def element_names(op: ir.Operation) -> set[str]:
    """MLIR's names for the element types of the operands, results and block arguments of `op`."""
    types = {value.type for value in (*op.operands, *defined_values(op))}
    leaves = [leaf for type in types for leaf in leaf_types(type)]
    return {str(leaf.element_type) for leaf in leaves if isinstance(leaf, ir.ShapedType)}


def is_at_boundary(op: ir.Operation) -> bool:
    """Whether `op` is a public function, its `return`, or a `convert` at either end of it."""
    if op.name == "func.func":
        return is_public(op)
    if op.name not in ("func.return", "stablehlo.convert"):
        return False
    function = parent_of(op)
    if function is None or function.name != "func.func" or not is_public(function):
        return False
    if op.name == "func.return" or defining_op(op.operands[0]) is None:
        return True
    return all(use.owner.operation.name == "func.return" for use in op.result.uses)
