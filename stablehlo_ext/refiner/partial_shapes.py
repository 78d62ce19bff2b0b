"""Shapes that are known in part, which XLA's refiner leaves wholly dynamic."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from stablehlo_ext._bindings import Value, defining_op, ir
from stablehlo_ext.attributes.literals import constant_integers
from stablehlo_ext.core.operations import CUSTOM_CALL, find_ops
from stablehlo_ext.ops.shape_operands import shape_operand_indices
from stablehlo_ext.passes.editing import retype
from stablehlo_ext.types.dims import dims_of, element_type, tensor_type

_SHAPE_OPERAND = {
    "stablehlo.dynamic_broadcast_in_dim": 1,
    "stablehlo.dynamic_iota": 0,
    "stablehlo.dynamic_reshape": 1,
}


def _sliced_size(size: int | None, start: int, limit: int, stride: int) -> int | None:
    return len(range(start, limit, stride)) if stride > 0 else None


def _padded_size(size: int | None, low: int, high: int, interior: int) -> int | None:
    return None if size is None else low + size + max(size - 1, 0) * interior + high


# Each takes one dimension's size, and its element in each of the op's last three operands.
_SIZE_RULES: dict[str, Callable[..., int | None]] = {
    "stablehlo.real_dynamic_slice": _sliced_size,
    "stablehlo.dynamic_pad": _padded_size,
}


def refine_partial_shapes(module: ir.Module) -> bool:
    """Puts the constant elements of shape operands into result types. Returns whether any changed.

    It works in place. The users of a result keep its old type, through a `convert`.
    """
    changed: list[bool] = []
    for op in find_ops(module.operation, {*_SHAPE_OPERAND, *_SIZE_RULES, CUSTOM_CALL}):
        shapes = _result_shapes(op)
        if len(shapes) == len(op.results):
            changed += map(_refine, op.results, shapes)
    return any(changed)


def _result_shapes(op: ir.Operation) -> list[list[int | None]]:
    """The sizes of each result, as far as the constants among the operands of `op` give them."""
    if op.name == CUSTOM_CALL:
        return [_known_elements(op.operands[i]) for i in shape_operand_indices(op) or ()]
    if op.name in _SHAPE_OPERAND:
        return [_known_elements(op.operands[_SHAPE_OPERAND[op.name]])]
    vectors = [_known_elements(vector) for vector in list(op.operands)[-3:]]
    by_dimension = zip(dims_of(op.operands[0].type) or (), *vectors, strict=False)
    return [[None if None in n[1:] else _SIZE_RULES[op.name](*n) for n in by_dimension]]


def _refine(result: Value, sizes: Sequence[int | None]) -> bool:
    dims = dims_of(result.type)
    if dims is None or len(dims) != len(sizes):
        return False
    refined = [
        size if dim is None and size is not None and size >= 0 else dim
        for dim, size in zip(dims, sizes, strict=True)
    ]
    if refined == list(dims):
        return False
    retype(result, tensor_type(refined, element_type(result)))
    return True


def _known_elements(vector: Value) -> list[int | None]:
    """The elements of a vector of sizes, with None for each that is not a constant."""
    if (numbers := constant_integers(vector)) is not None:
        return list(numbers)
    op, dims = defining_op(vector), dims_of(vector.type)
    if dims is None or len(dims) != 1 or not isinstance(dims[0], int):
        return []
    if op is not None and op.name == "stablehlo.concatenate":
        return [size for part in op.operands for size in _known_elements(part)]
    return [None] * dims[0]
