"""MLIR's `shape` and `tensor` ops, once their numbers and shapes have become tensors."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from stablehlo_ext._bindings import Value, ir
from stablehlo_ext.attributes.literals import named_attribute
from stablehlo_ext.core.diagnostics import error_at
from stablehlo_ext.core.operations import blocks
from stablehlo_ext.ops.arrays import concatenate, entries, sizes_for
from stablehlo_ext.ops.custom_call import custom_call
from stablehlo_ext.ops.functions import inline
from stablehlo_ext.ops.tensor import (
    Tensor,
    as_tensor,
    broadcast_shapes,
    emit,
    full,
    larger,
    shape_vector,
    sizes_of,
    sliced,
    smaller,
)
from stablehlo_ext.rewrites.driver import Rewrite, Rewrites, number, numbers
from stablehlo_ext.types.dims import DYNAMIC, element_type, shape
from stablehlo_ext.types.dtypes import ir_type_to_dtype


def _rule(compute: Callable[..., Any]) -> Rewrite:
    """From a function of the op and its operands' values. A list that it gives is a shape."""

    def rule(op: ir.Operation) -> list[Value]:
        try:
            found = compute(op, *op.operands)
            if isinstance(found, (list, tuple)):
                found = shape_vector(found)
            return [as_tensor(found, ir_type_to_dtype(element_type(x))).value for x in op.results]
        except (ValueError, TypeError, IndexError) as error:
            raise error_at(op, "convert", f"cannot convert {op.name}: {error}") from error

    return rule


def _one(value: Value) -> Any:
    return entries(value)[0]


def _pick(sizes: Sequence[Any], index: Value) -> Any:
    position = _one(index)
    return sizes[position] if isinstance(position, int) else shape_vector(sizes)[position]


def _mixed(op: ir.Operation, name: str, dynamic: Iterable[Value]) -> list[Any]:
    """A list of an attribute's numbers, with an operand wherever it has a placeholder."""
    rest = iter(dynamic)
    return [_one(next(rest)) if n == DYNAMIC else n for n in numbers(op, name)]


def _filled(op: ir.Operation, fill: Tensor, dynamic: Iterable[Value]) -> Tensor:
    rest = iter(dynamic)
    return fill.broadcast_to(
        [d if isinstance(d, int) else _one(next(rest)) for d in shape(op.result)]
    )


def _from_elements(op: ir.Operation, *numbers: Value) -> Tensor:
    if not numbers:
        return full(shape(op.result), 0, element_type(op.result))  # type: ignore[arg-type]
    return concatenate([Tensor(x).reshape(1) for x in numbers], 0).reshape(shape(op.result))


def _groups(op: ir.Operation) -> list[list[int]]:
    listed: Any = op.attributes["reassociation"]
    return [[axis.value for axis in group] for group in listed]


def _collapse(op: ir.Operation, value: Value) -> Tensor:
    x = Tensor(value)
    sizes = [math.prod(x.shape[axis] for axis in group) for group in _groups(op)]
    return x.reshape(sizes_for(op.result, sizes))


def _ranges(op: ir.Operation, dynamic: Iterable[Value]) -> list[list[Any]]:
    rest = iter(dynamic)
    starts, sizes, steps = (
        _mixed(op, f"static_{n}", rest) for n in ("offsets", "sizes", "strides")
    )
    if not all(isinstance(step, int) and step > 0 for step in steps):
        raise ValueError("its strides must be positive constants")
    return [starts, sizes, steps]


def _extract_slice(op: ir.Operation, value: Value, *dynamic: Value) -> Tensor:
    x = sliced(Tensor(value), *_ranges(op, dynamic))
    if x.ndim == len(shape(op.result)):
        return x
    # It drops only sizes that are written as 1.
    written = zip(x.shape, numbers(op, "static_sizes"), strict=True)
    unknown = (size for size, spelled in written if spelled < 0)
    return x.reshape([d if isinstance(d, int) else next(unknown) for d in shape(op.result)])


def _update(x: Tensor, block: Tensor, starts: Iterable[Any]) -> Tensor:
    corner = [as_tensor(start, np.int32) for start in starts]
    return emit("dynamic_update_slice", x.shape, x.dtype, x, block, *corner)


def _insert_slice(op: ir.Operation, block: Value, x: Value, *dynamic: Value) -> Tensor:
    starts, sizes, steps = _ranges(op, dynamic)
    if set(steps) - {1}:
        raise ValueError("its strides must be 1")
    return _update(Tensor(x), Tensor(block).reshape(sizes), starts)


def _insert(op: ir.Operation, entry: Value, x: Value, *where: Value) -> Tensor:
    return _update(Tensor(x), Tensor(entry).reshape([1] * len(where)), map(_one, where))


def _all(conditions: Iterable[Any]) -> Any:
    return functools.reduce(operator.and_, conditions, True)


def _can_broadcast(_: ir.Operation, *shapes: Value) -> Any:
    pairs = itertools.combinations([entries(value)[::-1] for value in shapes], 2)
    return _all(
        (a == b) | (a == 1) | (b == 1) for x, y in pairs for a, b in zip(x, y, strict=False)
    )


def _are_equal(_: ir.Operation, *shapes: Value) -> Any:
    pairs = list(itertools.pairwise(map(entries, shapes)))
    return all(len(x) == len(y) for x, y in pairs) and _all(
        a == b for x, y in pairs for a, b in zip(x, y, strict=True)
    )


def _asserting(holds: Callable[..., Any], text: str) -> Rewrite:
    """A constraint, as the call with which JAX states its own."""

    def check(op: ir.Operation, *operands: Value) -> bool:
        message = getattr(named_attribute(op, "msg"), "value", text)
        custom_call(
            "shape_assertion",
            result_types=[],
            operands=[as_tensor(holds(op, *operands)).value],
            has_side_effect=True,
            extra_attributes={"error_message": message.replace("{", "(").replace("}", ")")},
        )
        return True

    return _rule(check)


def _pairwise(compute: Callable[[Any, Any], Any]) -> Rewrite:
    """For two sizes, or for two shapes."""

    def rule(op: ir.Operation, a: Value, b: Value) -> Any:
        if not shape(op.result):
            return compute(Tensor(a), Tensor(b))
        return list(itertools.starmap(compute, zip(entries(a), entries(b), strict=True)))

    return _rule(rule)


def _split(op: ir.Operation) -> list[Value]:
    sizes, index = entries(op.operands[0]), _one(op.operands[1])
    if not isinstance(index, int):
        raise error_at(op, "convert", f"cannot convert {op.name}: its index must be a constant")
    return [shape_vector(part).astype(np.int64).value for part in (sizes[:index], sizes[index:])]


_UNCHANGED = """tensor.cast shape.any shape.from_extent_tensor shape.to_extent_tensor
shape.index_to_size shape.size_to_index shape.value_as_shape""".split()
SHAPE_OPS: Rewrites = {
    **dict.fromkeys(_UNCHANGED, lambda op: [op.operands[0]]),
    "tensor.collapse_shape": _rule(_collapse),
    "tensor.concat": _rule(
        lambda op, *parts: concatenate(list(map(Tensor, parts)), number(op, "dim"))
    ),
    "tensor.dim": _rule(lambda _, x, index: _pick(sizes_of(x), index)),
    "tensor.empty": _rule(
        lambda op, *sizes: _filled(op, full((), 0, element_type(op.result)), sizes)
    ),
    "tensor.expand_shape": _rule(
        lambda op, x, *sizes: Tensor(x).reshape(_mixed(op, "static_output_shape", sizes))
    ),
    "tensor.extract": _rule(lambda _, x, *where: Tensor(x)[tuple(map(_one, where))]),
    "tensor.extract_slice": _rule(_extract_slice),
    "tensor.from_elements": _rule(_from_elements),
    "tensor.insert": _rule(_insert),
    "tensor.insert_slice": _rule(_insert_slice),
    "tensor.rank": _rule(lambda _, x: len(shape(x))),
    "tensor.reshape": _rule(
        lambda op, x, sizes: Tensor(x).reshape(sizes_for(op.result, entries(sizes)))
    ),
    "tensor.splat": _rule(lambda op, fill, *sizes: _filled(op, Tensor(fill), sizes)),
    "shape.add": _pairwise(operator.add),
    "shape.assuming": lambda op: inline(blocks(op)[0], []),
    "shape.assuming_all": _rule(lambda *_: True),
    "shape.broadcast": _rule(
        lambda _, *shapes: broadcast_shapes(*[tuple(entries(x)) for x in shapes])
    ),
    "shape.concat": _rule(lambda _, a, b: entries(a) + entries(b)),
    "shape.const_shape": _rule(lambda op: np.array(numbers(op, "shape"), np.int64)),
    "shape.const_size": _rule(lambda op: number(op, "value")),
    "shape.const_witness": _asserting(lambda op: op.attributes["passing"].value, "a witness fails"),
    "shape.cstr_broadcastable": _asserting(
        _can_broadcast, "the shapes cannot be broadcast together"
    ),
    "shape.cstr_eq": _asserting(_are_equal, "the shapes must be equal"),
    "shape.cstr_require": _asserting(lambda _, holds: holds, ""),
    "shape.dim": _rule(lambda _, x, index: _pick(sizes_of(x), index)),
    "shape.div": _pairwise(operator.floordiv),
    "shape.from_extents": _rule(lambda _, *sizes: list(map(_one, sizes))),
    "shape.get_extent": _rule(lambda _, sizes, index: _pick(entries(sizes), index)),
    "shape.is_broadcastable": _rule(_can_broadcast),
    "shape.max": _pairwise(larger),
    "shape.min": _pairwise(smaller),
    "shape.mul": _pairwise(operator.mul),
    "shape.num_elements": _rule(lambda _, sizes: math.prod(entries(sizes))),
    "shape.rank": _rule(lambda _, sizes: len(entries(sizes))),
    "shape.shape_eq": _rule(_are_equal),
    "shape.shape_of": _rule(lambda _, x: sizes_of(x)),
    "shape.split_at": _split,
    "cf.assert": _asserting(lambda _, holds: holds, ""),
}
