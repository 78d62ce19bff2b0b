"""Which values are sizes, and which of a function's arguments they depend on."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from numpy.typing import NDArray

from stablehlo_ext._bindings import Value, defining_op, ir, stablehlo
from stablehlo_ext.attributes.literals import MAX_SIZES, make_dense
from stablehlo_ext.attributes.values import attributes_of
from stablehlo_ext.core.dataflow import backward_slice
from stablehlo_ext.core.operations import (
    CUSTOM_CALL,
    blocks,
    find_ops,
    key_of,
    target_of,
    terminator,
)
from stablehlo_ext.declarations.call import DeclaredCall
from stablehlo_ext.declarations.registry import Declarations, by_target
from stablehlo_ext.declarations.schema import split_segments, values_of
from stablehlo_ext.dynamic import DYNAMIC_OPS
from stablehlo_ext.ops.shape_operands import cast, shape_operand_indices
from stablehlo_ext.ops.symbols import Symbols, callee_names
from stablehlo_ext.passes.entry_function import attr_dicts
from stablehlo_ext.types.dims import dims_of, is_dynamic
from stablehlo_ext.types.kinds import INTEGER, TensorOf

# Marks an argument whose value has been built into the function. Saved modules hold it.
FIXED_VALUE = "stablehlo_ext.value"

# For each op, the position from which on all its operands are sizes.
_FIRST_SIZE = {
    "stablehlo.dynamic_broadcast_in_dim": 1,
    "stablehlo.dynamic_conv": 2,
    "stablehlo.dynamic_gather": 2,
    "stablehlo.dynamic_iota": 0,
    "stablehlo.dynamic_pad": 2,
    "stablehlo.dynamic_reshape": 1,
    "stablehlo.real_dynamic_slice": 1,
    "stablehlo.rng": 2,
    "stablehlo.set_dimension_size": 1,
    "@shape_assertion": 0,
}


def size_positions(cls: type[DeclaredCall], count: int) -> list[int]:
    """The positions of the operands that are declared as sizes, in a call with `count` operands."""
    fields = cls._schema.operands
    positions = split_segments(range(count - cls._schema.is_ordered), fields, "operand")
    return [i for field in fields if field.is_size for i in values_of(field, positions)]


def size_operands(module: ir.Module, kernels: Declarations) -> Iterator[Value]:
    """Yields the values that the refiner must know in order to give every result a shape."""
    declarations = {**by_target(DYNAMIC_OPS), **kernels}
    for op in find_ops(module.operation, {*_FIRST_SIZE, CUSTOM_CALL}):
        if op.name != CUSTOM_CALL and not is_dynamic(op.result.type):
            continue
        shapes = shape_operand_indices(op) or []
        others = [value for i, value in enumerate(op.operands) if i not in shapes]
        if op.name == CUSTOM_CALL and (cls := declarations.get(target_of(op))):
            sizes = [others[i] for i in size_positions(cls, len(others))]
        else:
            sizes = others[_FIRST_SIZE.get(key_of(op), len(others)) :]
        if op.name == "stablehlo.real_dynamic_slice":  # Its start may be data, in `start + sizes`.
            limit = defining_op(sizes[1])
            if limit and limit.name == "stablehlo.add" and sizes[0] in list(limit.operands):
                sizes[:2] = [limit.operands[int(limit.operands[0] == sizes[0])]]
        yield from (*sizes, *[op.operands[i] for i in shapes])


def size_arguments(module: ir.Module, main: ir.Operation, kernels: Declarations) -> list[int]:
    """The positions of the short integer arguments whose values a size depends on."""
    given = blocks(main)[0].arguments
    candidates = [i for i, argument in enumerate(given) if _could_hold_sizes(argument.type)]
    reached = _sources(module, size_operands(module, kernels)) if candidates else set()
    return [i for i in candidates if given[i] in reached]


def _could_hold_sizes(type: ir.Type) -> bool:
    dims = dims_of(type) if TensorOf(INTEGER).accepts(type) else None
    return (
        dims is not None
        and len(dims) < 2
        and all(isinstance(d, int) and d <= MAX_SIZES for d in dims)
    )


def _sources(module: ir.Module, values: Iterable[Value]) -> set[Value]:
    """`values` and all that they are computed from, also across calls."""
    symbols, passed = Symbols(), collections.defaultdict[Value, list[Value]](list)
    for call in find_ops(module.operation, {"func.call"}):
        for body in blocks(symbols.lookup(call, *callee_names(call)) or call)[:1]:
            for inner, outer in zip(body.arguments, call.operands, strict=True):
                passed[inner].append(outer)
            for result, returned in zip(call.results, terminator(body).operands, strict=False):
                passed[result].append(returned)
    ends = "func.call", "stablehlo.get_dimension_size", "stablehlo.while"
    return backward_slice(values, lambda op: op.name in ends, sources=passed)


def fix_arguments(main: ir.Operation, values: Mapping[int, NDArray[Any]]) -> None:
    """Replaces the uses of some arguments with constants, and marks each with its value."""
    block = blocks(main)[0]
    attrs = attr_dicts(main, "arg_attrs", len(block.arguments))
    with main.location, ir.InsertionPoint.at_block_begin(block):
        for i, value in values.items():
            literal, argument = make_dense(value, None, main.context), block.arguments[i]
            argument.replace_all_uses_with(cast(stablehlo.constant(literal), argument.type))
            attrs[i] = ir.DictAttr.get({**attributes_of(attrs[i]), FIXED_VALUE: literal})
    if values:
        main.attributes["arg_attrs"] = ir.ArrayAttr.get(list(attrs))
