"""Rewrites `shape` and `tensor` ops as StableHLO. Scalars and shapes must already be tensors."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from stablehlo_ext._bindings import Value, defining_op, ir
from stablehlo_ext.attributes.literals import named_attribute
from stablehlo_ext.core.diagnostics import error_at
from stablehlo_ext.core.operations import blocks
from stablehlo_ext.ops.custom_call import custom_call
from stablehlo_ext.ops.functions import inline_block
from stablehlo_ext.passes.driver import Rewrite, Rewrites
from stablehlo_ext.passes.editing import int_attr, ints_attr
from stablehlo_ext.tensor.extents import broadcast_shapes, larger, smaller
from stablehlo_ext.tensor.indexing import concatenate, elements_of, sizes_for
from stablehlo_ext.tensor.tensor import (
    Tensor,
    as_tensor,
    emit,
    full,
    shape_vector,
    sizes_of,
    sliced,
)
from stablehlo_ext.types.dims import DYNAMIC, element_type, is_dynamic, shape
from stablehlo_ext.types.dtypes import ir_type_to_dtype


def _rule(compute: Callable[..., Any]) -> Rewrite:
    """Returns a rewrite that calls `compute(op, *operands)`. A returned list is read as a shape."""

    def rule(op: ir.Operation) -> list[Value]:
        try:
            found = compute(op, *op.operands)
            if isinstance(found, (list, tuple)):
                found = shape_vector(found)
            return [as_tensor(found, ir_type_to_dtype(element_type(x))).value for x in op.results]
        except (ValueError, TypeError, IndexError) as error:
            raise error_at(op, "convert", f"cannot convert {op.name}: {error}") from error

    return rule


def _scalar(value: Value) -> Any:
    """Returns an index into a tensor, or one of its sizes, as an int or a 32-bit scalar."""
    return elements_of(value)[0]


def _extents(value: Value) -> list[Any]:
    """Returns the extents of a shape, each as an int or a 64-bit scalar.

    `elements_of` narrows to 32 bits, which suits only the sizes of a tensor that exists.
    """
    if (op := defining_op(value)) is not None and (
        op.name == "stablehlo.reshape"
        or (op.name == "stablehlo.convert" and is_dynamic(value.type))
        or (op.name == "stablehlo.concatenate" and len(shape(value)) == 1)
    ):
        return [extent for part in op.operands for extent in _extents(part)]
    known, x = elements_of(value), Tensor(value).astype(np.int64)
    if not x.ndim:
        return known if isinstance(known[0], int) else [x]
    return [n if isinstance(n, int) else x.reshape(-1)[i] for i, n in enumerate(known)]


def _extent_at(sizes: Sequence[Any], index: Value) -> Any:
    position = _scalar(index)
    return sizes[position] if isinstance(position, int) else shape_vector(sizes)[position]


def _mixed_values(op: ir.Operation, name: str, dynamic: Iterable[Value]) -> list[Any]:
    """Returns the integers of the attribute `name`, with the next operand for each dynamic one."""
    rest = iter(dynamic)
    return [_scalar(next(rest)) if n == DYNAMIC else n for n in ints_attr(op, name)]


def _splat(op: ir.Operation, fill: Tensor, dynamic: Iterable[Value]) -> Tensor:
    rest = iter(dynamic)
    return fill.broadcast_to(
        [d if isinstance(d, int) else _scalar(next(rest)) for d in shape(op.result)]
    )


def _from_elements(op: ir.Operation, *elements: Value) -> Tensor:
    if not elements:
        return full(shape(op.result), 0, element_type(op.result))  # type: ignore[arg-type]
    return concatenate([Tensor(x).reshape(1) for x in elements], 0).reshape(shape(op.result))


def _reassociation(op: ir.Operation) -> list[list[int]]:
    groups: Any = op.attributes["reassociation"]
    return [[axis.value for axis in group] for group in groups]


def _collapse(op: ir.Operation, value: Value) -> Tensor:
    x = Tensor(value)
    sizes = [math.prod(x.shape[axis] for axis in group) for group in _reassociation(op)]
    return x.reshape(sizes_for(op.result, sizes))


def _slice_parameters(op: ir.Operation, dynamic: Iterable[Value]) -> list[list[Any]]:
    """Returns the offsets, sizes and strides of a slice op."""
    rest = iter(dynamic)
    starts, sizes, steps = (
        _mixed_values(op, f"static_{n}", rest) for n in ("offsets", "sizes", "strides")
    )
    if not all(isinstance(step, int) and step > 0 for step in steps):
        raise ValueError("its strides must be positive constants")
    return [starts, sizes, steps]


def _extract_slice(op: ir.Operation, value: Value, *dynamic: Value) -> Tensor:
    x = sliced(Tensor(value), *_slice_parameters(op, dynamic))
    if x.ndim == len(shape(op.result)):
        return x
    # A rank-reducing slice drops only static sizes of 1, so the dynamic sizes keep their order.
    written = zip(x.shape, ints_attr(op, "static_sizes"), strict=True)
    unknown = (size for size, static_size in written if static_size < 0)
    return x.reshape([d if isinstance(d, int) else next(unknown) for d in shape(op.result)])


def _update(x: Tensor, update: Tensor, starts: Iterable[Any]) -> Tensor:
    start_indices = [as_tensor(start, np.int32) for start in starts]
    return emit("dynamic_update_slice", x.shape, x.dtype, x, update, *start_indices)


def _insert_slice(op: ir.Operation, update: Value, x: Value, *dynamic: Value) -> Tensor:
    starts, sizes, steps = _slice_parameters(op, dynamic)
    if set(steps) - {1}:
        raise ValueError("its strides must be 1")
    return _update(Tensor(x), Tensor(update).reshape(sizes), starts)


def _insert(op: ir.Operation, element: Value, x: Value, *indices: Value) -> Tensor:
    return _update(Tensor(x), Tensor(element).reshape([1] * len(indices)), map(_scalar, indices))


def _all(conditions: Iterable[Any]) -> Any:
    return functools.reduce(operator.and_, conditions, True)


def _can_broadcast(_: ir.Operation, *shapes: Value) -> Any:
    pairs = itertools.combinations([_extents(value)[::-1] for value in shapes], 2)
    return _all(
        (a == b) | (a == 1) | (b == 1) for x, y in pairs for a, b in zip(x, y, strict=False)
    )


def _are_equal(_: ir.Operation, *shapes: Value) -> Any:
    pairs = list(itertools.pairwise(map(_extents, shapes)))
    return all(len(x) == len(y) for x, y in pairs) and _all(
        a == b for x, y in pairs for a, b in zip(x, y, strict=True)
    )


def _assertion(condition: Callable[..., Any], text: str) -> Rewrite:
    """Returns a rewrite of a constraint into `@shape_assertion`. `text` is the default message."""

    def check(op: ir.Operation, *operands: Value) -> bool:
        message = getattr(named_attribute(op, "msg"), "value", text)
        custom_call(
            "shape_assertion",
            result_types=[],
            operands=[as_tensor(condition(op, *operands)).value],
            has_side_effect=True,
            extra_attributes={"error_message": message.replace("{", "(").replace("}", ")")},
        )
        return True

    return _rule(check)


def _pairwise(compute: Callable[[Any, Any], Any]) -> Rewrite:
    """Returns a rewrite that applies `compute` to two sizes, or elementwise to two shapes."""

    def rule(op: ir.Operation, a: Value, b: Value) -> Any:
        if not shape(op.result):
            return compute(Tensor(a), Tensor(b))
        return list(itertools.starmap(compute, zip(_extents(a), _extents(b), strict=True)))

    return _rule(rule)


def _split_at(op: ir.Operation) -> list[Value]:
    sizes, index = _extents(op.operands[0]), _scalar(op.operands[1])
    if not isinstance(index, int):
        raise error_at(op, "convert", f"cannot convert {op.name}: its index must be a constant")
    if abs(index) > len(sizes):
        cause = f"its index {index} is out of range for rank {len(sizes)}"
        raise error_at(op, "convert", f"cannot convert {op.name}: {cause}")
    return [shape_vector(part).astype(np.int64).value for part in (sizes[:index], sizes[index:])]


_IDENTITIES = """tensor.cast shape.any shape.from_extent_tensor shape.to_extent_tensor
shape.index_to_size shape.size_to_index shape.value_as_shape""".split()
SHAPE_OPS: Rewrites = {
    **dict.fromkeys(_IDENTITIES, lambda op: [op.operands[0]]),
    "tensor.collapse_shape": _rule(_collapse),
    "tensor.concat": _rule(
        lambda op, *parts: concatenate(list(map(Tensor, parts)), int_attr(op, "dim"))
    ),
    "tensor.dim": _rule(lambda _, x, index: _extent_at(sizes_of(x), index)),
    "tensor.empty": _rule(
        lambda op, *sizes: _splat(op, full((), 0, element_type(op.result)), sizes)
    ),
    "tensor.expand_shape": _rule(
        lambda op, x, *sizes: Tensor(x).reshape(_mixed_values(op, "static_output_shape", sizes))
    ),
    "tensor.extract": _rule(lambda _, x, *indices: Tensor(x)[tuple(map(_scalar, indices))]),
    "tensor.extract_slice": _rule(_extract_slice),
    "tensor.from_elements": _rule(_from_elements),
    "tensor.insert": _rule(_insert),
    "tensor.insert_slice": _rule(_insert_slice),
    "tensor.rank": _rule(lambda _, x: len(shape(x))),
    "tensor.reshape": _rule(
        lambda op, x, sizes: Tensor(x).reshape(sizes_for(op.result, elements_of(sizes)))
    ),
    "tensor.splat": _rule(lambda op, fill, *sizes: _splat(op, Tensor(fill), sizes)),
    "shape.add": _pairwise(operator.add),
    "shape.assuming": lambda op: inline_block(blocks(op)[0], []),
    "shape.assuming_all": _rule(lambda *_: True),
    "shape.broadcast": _rule(
        lambda _, *shapes: broadcast_shapes(*[tuple(_extents(x)) for x in shapes])
    ),
    "shape.concat": _rule(lambda _, a, b: _extents(a) + _extents(b)),
    "shape.const_shape": _rule(lambda op: np.array(ints_attr(op, "shape"), np.int64)),
    "shape.const_size": _rule(lambda op: int_attr(op, "value")),
    "shape.const_witness": _assertion(lambda op: op.attributes["passing"].value, "a witness fails"),
    "shape.cstr_broadcastable": _assertion(
        _can_broadcast, "the shapes cannot be broadcast together"
    ),
    "shape.cstr_eq": _assertion(_are_equal, "the shapes must be equal"),
    "shape.cstr_require": _assertion(lambda _, condition: condition, ""),
    "shape.dim": _rule(lambda _, x, index: _extent_at(sizes_of(x), index)),
    "shape.div": _pairwise(operator.floordiv),
    "shape.from_extents": _rule(lambda _, *sizes: [_extents(size)[0] for size in sizes]),
    "shape.get_extent": _rule(lambda _, sizes, index: _extent_at(_extents(sizes), index)),
    "shape.is_broadcastable": _rule(_can_broadcast),
    "shape.max": _pairwise(larger),
    "shape.min": _pairwise(smaller),
    "shape.mul": _pairwise(operator.mul),
    "shape.num_elements": _rule(lambda _, sizes: math.prod(_extents(sizes))),
    "shape.rank": _rule(lambda _, sizes: len(_extents(sizes))),
    "shape.shape_eq": _rule(_are_equal),
    "shape.shape_of": _rule(lambda _, x: sizes_of(x)),
    "shape.split_at": _split_at,
    "cf.assert": _assertion(lambda _, condition: condition, ""),
}
