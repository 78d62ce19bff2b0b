"""Workarounds for the ops that move elements, such as gathers and scatters out of bounds."""

from __future__ import annotations

from collections.abc import Sequence

from stablehlo_ext._bindings import ir, stablehlo
from stablehlo_ext.consumers.iree.unsupported import is_native_gather
from stablehlo_ext.consumers.workaround import Workaround, WorkaroundPass
from stablehlo_ext.passes.decompose.scatter import IN_BOUNDS, scatter_by_element, window_axes
from stablehlo_ext.passes.editing import int_attr, ints_attr, remove_attributes
from stablehlo_ext.passes.precision import repeat_on
from stablehlo_ext.passes.tensor_rewrites import is_dynamic_op, on_tensors
from stablehlo_ext.tensor.extents import is_static, same_size
from stablehlo_ext.tensor.indexing import clamped, concatenate, slice_in_dim
from stablehlo_ext.tensor.tensor import Tensor, as_tensor, full
from stablehlo_ext.types.dims import element_type, with_element


def _clamp_gather(op: ir.Operation, x: Tensor, starts: Tensor) -> None:
    """Clamps the start indices of a static gather, as the spec says that the op itself does."""
    if IN_BOUNDS in op.attributes or is_native_gather(op) or not is_static(x.shape + starts.shape):
        return
    numbers = stablehlo.GatherDimensionNumbers(op.attributes["dimension_numbers"])
    extents, vector_axis = ints_attr(op, "slice_sizes"), numbers.index_vector_dim
    limits = [x.shape[axis] - extents[axis] for axis in numbers.start_index_map]
    if not limits:
        return
    if len(limits) == 1:
        safe = clamped(starts, limits[0])
    else:
        parts = [slice_in_dim(starts, vector_axis, i, 1) for i in range(len(limits))]
        safe = concatenate(list(map(clamped, parts, limits)), vector_axis)
    op.operands[1] = safe.value
    op.attributes[IN_BOUNDS] = ir.UnitAttr.get()


def _is_native_scatter(op: ir.Operation, x: Tensor, updates: Tensor) -> bool:
    """Whether a scatter writes whole slices, along one dimension or along the leading ones."""
    numbers = stablehlo.ScatterDimensionNumbers(op.attributes["scatter_dimension_numbers"])
    indexed = sorted(numbers.scattered_dims_to_operand_dims + numbers.input_batching_dims)
    extents = [updates.shape[dim] for dim in numbers.update_window_dims]
    windows = dict(zip(window_axes(op), extents, strict=True))
    is_whole = windows == {axis: size for axis, size in enumerate(x.shape) if axis not in indexed}
    return is_whole and (len(indexed) == 1 or indexed == list(range(len(indexed))))


def _scatter(op: ir.Operation, *operands: Tensor) -> list[Tensor] | None:
    numbers = stablehlo.ScatterDimensionNumbers(op.attributes["scatter_dimension_numbers"])
    count = len(op.results)
    inputs, starts, updates = operands[:count], operands[count], operands[count + 1 :]
    if IN_BOUNDS in op.attributes or not inputs[0].shape:
        return None
    if any(same_size(size, 0) for size in (*inputs[0].shape, *updates[0].shape)):
        return list(inputs)
    if all(is_static(x.shape) for x in operands) and _is_native_scatter(op, inputs[0], updates[0]):
        starts = starts[..., None] if numbers.index_vector_dim == starts.ndim else starts
        return _scatter_with_spare_row(op, inputs, starts)
    return scatter_by_element(op, *operands)


def _scatter_with_spare_row(
    op: ir.Operation, inputs: Sequence[Tensor], starts: Tensor
) -> list[Tensor] | None:
    """Repeats a static scatter on inputs with one more row, which takes what is out of bounds."""
    numbers = stablehlo.ScatterDimensionNumbers(op.attributes["scatter_dimension_numbers"])
    axes, vector_axis = numbers.scattered_dims_to_operand_dims, numbers.index_vector_dim
    if not axes:
        return None
    shape = inputs[0].shape
    components = [slice_in_dim(starts, vector_axis, i, 1) for i in range(len(axes))]
    limits, is_inside = [shape[axis] - 1 for axis in axes], as_tensor(True)
    for start, last in zip(components, limits, strict=True):
        is_inside = is_inside & (start >= 0) & (start <= last)
    safe = list(map(clamped, components, limits))
    safe[0] = is_inside.where(safe[0], shape[axes[0]])
    row = [1 if i == axes[0] else size for i, size in enumerate(shape)]
    longer = [concatenate([x, full(row, 0, x.dtype)], axes[0]) for x in inputs]
    operands = [*longer, concatenate(safe, vector_axis)]
    copy = op.clone().operation
    for i, x in enumerate(operands):
        copy.operands[i] = x.value
    for result, x in zip(copy.results, longer, strict=True):
        result.set_type(with_element(x.value, element_type(result)))
    remove_attributes(copy, ["indices_are_sorted", "unique_indices"])
    copy.attributes[IN_BOUNDS] = ir.UnitAttr.get()
    return [slice_in_dim(Tensor(result), axes[0], 0, shape[axes[0]]) for result in copy.results]


def _drop_empty_operands(op: ir.Operation, *parts: Tensor) -> list[Tensor] | None:
    axis = int_attr(op, "dimension")
    filled = [part for part in parts if not same_size(part.shape[axis], 0)]
    if not is_dynamic_op(op) or len(filled) in (0, len(parts)):
        return None
    return filled if len(filled) == 1 else [concatenate(filled, axis)]


def _reverse_as_signed(op: ir.Operation, x: Tensor) -> list[Tensor] | None:
    if x.kind != "u":
        return None
    return [repeat_on(op, x.astype(x.dtype.name.removeprefix("u")))]


IREE_INDEXING = WorkaroundPass(
    "iree-indexing",
    "Keeps indices within bounds, and mends concatenations and reversals.",
    [
        Workaround(
            "gather_bounds", "A gather reads out of bounds.", "gather", on_tensors(_clamp_gather)
        ),
        Workaround(
            "scatter_bounds",
            "A scatter writes out of bounds, and most layouts of its windows fail to compile.",
            "scatter",
            on_tensors(_scatter),
        ),
        Workaround(
            "empty_concatenate",
            "It cannot compile a dynamic concatenation with an empty operand.",
            "concatenate",
            on_tensors(_drop_empty_operands),
        ),
        Workaround(
            "unsigned_reverse",
            "It cannot reverse unsigned integers.",
            "reverse",
            on_tensors(_reverse_as_signed),
        ),
    ],
)
