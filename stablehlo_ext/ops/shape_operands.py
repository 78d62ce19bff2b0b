"""Sizes as operands, for StableHLO's dynamic ops and a custom call's shape operands."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from stablehlo_ext._bindings import Value, ir, stablehlo
from stablehlo_ext.attributes.literals import (
    constant_integers,
    constant_size,
    make_dense,
    named_attribute,
    small_integers,
)
from stablehlo_ext.core import arguments
from stablehlo_ext.core.context import resolve_context
from stablehlo_ext.core.operations import ValueLike, as_value
from stablehlo_ext.types.avals import leaf_types
from stablehlo_ext.types.dims import (
    DYNAMIC,
    Dims,
    compatible,
    dims_of,
    element_type,
    shape,
    tensor_type,
)
from stablehlo_ext.types.dtypes import dtype_to_ir_type
from stablehlo_ext.types.kinds import INTEGER, TensorOf

SizeLike: TypeAlias = "int | ValueLike"
SCALAR_SIZE = TensorOf(INTEGER, rank=0)
_INT32 = range(-(2**31), 2**31)


def constant(value: Any, dtype: Any) -> Value:
    """Emits a `stablehlo.constant`. See `dense` for the arguments."""
    return stablehlo.constant(make_dense(value, dtype, resolve_context()))


def cast(value: Value, type: ir.Type) -> Value:
    """Returns `value` at `type`, emitting a `convert` if its type is another."""
    return value if value.type == type else stablehlo.convert(type, value)


def is_value(candidate: object) -> bool:
    """Whether `candidate` is a value, an op or a `Tensor`, and not a Python or NumPy constant."""
    return (
        isinstance(candidate, ir.Value)
        or hasattr(candidate, "operation")
        or hasattr(candidate, "_ir_value")
    )


def as_size_operand(size: SizeLike, name: str) -> Value:
    """Returns a size as a value, emitting a constant for an int. It checks no value's type."""
    if is_value(size):
        return as_value(size, name, resolve_context())
    number = known_size(size, name)
    return constant(number, np.int32 if number in _INT32 else np.int64)


def known_size(size: SizeLike, name: str) -> Any:
    """Checks a size, and returns it as an int if it is constant, or else as a 0-d value."""
    if hasattr(size, "dimension_as_value"):
        raise TypeError(
            f"{name} is the symbolic size {size}: make it a value with stablehlo_ext.jax.size_value"
        )
    if not is_value(size):
        return arguments.integer(size, name)
    value = as_value(size, name, resolve_context())
    if not SCALAR_SIZE.accepts(value.type):
        raise TypeError(f"{name} must be an integer or a {SCALAR_SIZE}, got {value.type}")
    number = constant_size(value)
    return value if number is None else arguments.integer(number, name)


def stack_sizes(sizes: Sequence[SizeLike], dims: Sequence[int] | None = None) -> Value:
    """Packs ints and 0-d values into one tensor, which is a vector or has the shape `dims`."""
    known, i32 = [known_size(size, "size") for size in sizes], dtype_to_ir_type(np.int32)
    is_narrow = all(s in _INT32 if isinstance(s, int) else element_type(s) == i32 for s in known)
    element = i32 if is_narrow else dtype_to_ir_type(np.int64)
    if all(isinstance(size, int) for size in known):
        return constant(np.array(known, np.int64).reshape(dims or -1), element)
    scalar, single = tensor_type([], element), tensor_type([1], element)
    pieces = [
        constant([s], element) if isinstance(s, int) else stablehlo.reshape(single, cast(s, scalar))
        for s in known
    ]
    joined: Value = pieces[0] if len(pieces) == 1 else stablehlo.concatenate(pieces, 0)
    return joined if dims is None else stablehlo.reshape(tensor_type(dims, element), joined)


def dimension_sizes(value: Value, dims: Dims) -> list[SizeLike]:
    """Returns the static sizes in `dims` as ints, and emits ops that read the others of `value`."""
    return [
        size if isinstance(size, int) else stablehlo.get_dimension_size(value, i)
        for i, size in enumerate(dims)
    ]


SHAPE_INDICES = "indices_of_shape_operands"
_SHAPE = TensorOf(INTEGER, rank=1)


def shape_operand_indices(op: ir.Operation) -> list[int] | None:
    """Returns the positions of a call's shape operands. An invalid attribute is a ValueError."""
    if (attribute := named_attribute(op, SHAPE_INDICES)) is None:
        return None
    indices, type = small_integers(attribute), attribute.type
    if indices is None or str(type) != f"tensor<{len(indices)}xi64>":
        raise ValueError(f"expects {SHAPE_INDICES} to be a dense vector of i64, got type {type}")
    count = len(op.operands)
    if not all(0 <= index < count for index in indices):
        raise ValueError(f"expects {SHAPE_INDICES} to name some of {count} operands, got {indices}")
    return indices


def shape_operand_error(shapes: Sequence[Value], result_types: Sequence[ir.Type]) -> str | None:
    """Returns what is expected of `shapes` if they do not fit `result_types`, or else None.

    A tuple result takes one shape for each leaf.
    """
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
        # MLIR's marker for a dynamic size is compatible with any size.
        given = [None if size == DYNAMIC else size for size in sizes or ()]
        if sizes and (any((size or 0) < 0 for size in given) or not compatible(given, dims)):
            return f"shape {i} to fit {result}, got {sizes}"
    return None
