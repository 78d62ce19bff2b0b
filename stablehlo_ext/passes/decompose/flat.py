"""The simplest gather and scatter: single elements of a vector, at indices that are in range."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from stablehlo_ext._bindings import Value, defining_op, ir, stablehlo
from stablehlo_ext.passes.decompose.choices import splat_of
from stablehlo_ext.tensor.tensor import Tensor, emit, from_value
from stablehlo_ext.types.dims import dims_of, element_type


def _column(index: Tensor, size: int) -> Tensor:
    """Clamps last of all, so that `_is_clamped` can see it."""
    return index.reshape(-1, 1).maximum(0).minimum(size - 1)


def _is_clamped(column: Value, vector: Value) -> bool:
    """Whether `column` is an `n x 1` tensor of i32 indices that are clamped to fit `vector`."""
    size, rows = dims_of(vector.type) or (), dims_of(column.type) or ()
    if len(size) != 1 or rows[1:] != (1,) or str(element_type(column)) != "i32":
        return False
    bounds = []
    for name in ("stablehlo.minimum", "stablehlo.maximum"):
        if (op := defining_op(column)) is None or op.name != name:
            return False
        column, bound = op.operands
        bounds.append(splat_of(bound))
    return isinstance(size[0], int) and bounds == [size[0] - 1, 0]


def flat_gather(vector: Tensor, index: Tensor) -> Tensor:
    """`vector[index]`, flattened. Neither is empty, and the shapes are static."""
    column = _column(index, vector.shape[0])
    numbers = stablehlo.GatherDimensionNumbers.get([], [0], [], [], [0], 1)
    attributes: Any = {"dimension_numbers": numbers, "slice_sizes": [1]}
    return emit("gather", column.shape[:1], vector.dtype, vector, column, **attributes)


def is_flat_gather(op: ir.Operation) -> bool:
    """Whether a `gather` has the form that `flat_gather` emits."""
    numbers = stablehlo.GatherDimensionNumbers(op.attributes["dimension_numbers"])
    takes_elements = numbers.collapsed_slice_dims == numbers.start_index_map == [0]
    vector, column = op.operands
    return takes_elements and numbers.index_vector_dim == 1 and _is_clamped(column, vector)


def flat_scatter(
    vectors: Sequence[Tensor],
    index: Tensor,
    updates: Sequence[Tensor],
    fill: Callable[[ir.Region], None],
) -> list[Tensor]:
    """Merges `updates` into `vectors[index]`. `fill` builds the body."""
    op = stablehlo.ScatterOp(
        [x.type for x in vectors],
        [x.value for x in vectors],
        _column(index, vectors[0].shape[0]).value,
        [x.reshape(-1).value for x in updates],
        stablehlo.ScatterDimensionNumbers.get([], [0], [], [], [0], 1),
    )
    fill(op.regions[0])
    return [from_value(result, vectors[0].shape) for result in op.results]


def is_flat_scatter(op: ir.Operation) -> bool:
    """Whether a `scatter` has the form that `flat_scatter` emits, with any body."""
    numbers = stablehlo.ScatterDimensionNumbers(op.attributes["scatter_dimension_numbers"])
    sets_elements = numbers.inserted_window_dims == numbers.scattered_dims_to_operand_dims == [0]
    vector, column = op.operands[0], op.operands[len(op.results)]
    return sets_elements and numbers.index_vector_dim == 1 and _is_clamped(column, vector)
