"""The operands that give a custom call's dynamic results their shapes."""

from __future__ import annotations

from collections.abc import Sequence

from stablehlo_ext._bindings import Value, ir
from stablehlo_ext.attributes.literals import constant_integers, named_attribute, small_integers
from stablehlo_ext.ops.kinds import INTEGER, TensorOf
from stablehlo_ext.ops.tuples import leaf_types
from stablehlo_ext.types.dims import compatible, dims_of, shape

SHAPE_INDICES = "indices_of_shape_operands"
_SHAPE = TensorOf(INTEGER, rank=1)


def shape_operand_indices(op: ir.Operation) -> list[int] | None:
    """The positions of the shape operands. A ValueError says what is wrong with the attribute."""
    if SHAPE_INDICES not in op.attributes:
        return None
    attribute = named_attribute(op, SHAPE_INDICES)
    indices, type = small_integers(attribute), attribute.type
    if indices is None or str(type) != f"tensor<{len(indices)}xi64>":
        raise ValueError(f"expects {SHAPE_INDICES} to be a dense vector of i64, got type {type}")
    count = len(op.operands)
    if not all(0 <= index < count for index in indices):
        raise ValueError(f"expects {SHAPE_INDICES} to name some of {count} operands, got {indices}")
    return indices


def shape_operand_fault(shapes: Sequence[Value], result_types: Sequence[ir.Type]) -> str | None:
    """Why `shapes` cannot be those of the results. A tuple takes one for each leaf."""
    leaves = [leaf for type in result_types for leaf in leaf_types(type)]
    if len(shapes) != len(leaves):
        return f"one shape for each of {len(leaves)} results, got {len(shapes)}"
    for i, (value, result) in enumerate(zip(shapes, leaves, strict=True)):
        if not _SHAPE.accepts(value.type):
            return f"shape {i} to be a {_SHAPE}, got {value.type}"
        # JAX gives a token the empty shape.
        dims = dims_of(result) if isinstance(result, ir.ShapedType) else ()
        if dims is not None and not compatible(shape(value), (len(dims),)):
            return f"shape {i} to have an entry for each dimension of {result}, got {value.type}"
        sizes = constant_integers(value)
        if sizes and (min(sizes) < 0 or not compatible(sizes, dims)):
            return f"shape {i} to fit {result}, got {sizes}"
    return None
