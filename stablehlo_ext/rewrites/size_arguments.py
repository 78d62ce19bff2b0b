"""Which values are sizes, and which of a function's arguments they depend on."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from numpy.typing import NDArray

from stablehlo_ext._bindings import Value, defining_op, ir, stablehlo
from stablehlo_ext.attributes.literals import MAX_SIZES, make_dense
from stablehlo_ext.attributes.values import attributes_of
from stablehlo_ext.core.operations import CUSTOM_CALL, blocks, find_ops, key_of, terminator
from stablehlo_ext.ops.kinds import INTEGER, TensorOf
from stablehlo_ext.ops.sizes import cast, shape_operand_indices
from stablehlo_ext.ops.symbols import Symbols, callee_names
from stablehlo_ext.rewrites.entry import notes_of
from stablehlo_ext.types.dims import dims_of, is_dynamic

# On an argument whose value has been built into the function.
FIXED_VALUE = "stablehlo_ext.value"

# The first of the operands that are sizes, which are the last ones.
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
    "@stablehlo.dynamic_approx_top_k": -1,
    "@stablehlo.dynamic_reduce_window": -5,
    "@stablehlo.dynamic_rng_bit_generator": -1,
    "@stablehlo.dynamic_top_k": -1,
    "@shape_assertion": 0,
}


def size_operands(module: ir.Module) -> Iterator[Value]:
    """The values that the refiner must know, to give every result a shape."""
    for op in find_ops(module.operation, {*_FIRST_SIZE, CUSTOM_CALL}):
        if op.name != CUSTOM_CALL and not is_dynamic(op.result.type):
            continue
        shapes = shape_operand_indices(op) or []
        others = [value for i, value in enumerate(op.operands) if i not in shapes]
        sizes = others[_FIRST_SIZE.get(key_of(op), len(others)) :]
        if op.name == "stablehlo.real_dynamic_slice":  # Its start may be data, in `start + sizes`.
            total = defining_op(sizes[1])
            if total and total.name == "stablehlo.add" and sizes[0] in list(total.operands):
                sizes[:2] = [total.operands[int(total.operands[0] == sizes[0])]]
        yield from (*sizes, *[op.operands[i] for i in shapes])


def size_arguments(module: ir.Module, main: ir.Operation) -> list[int]:
    """The positions of the short integer arguments whose values a size depends on."""
    given = blocks(main)[0].arguments
    candidates = [i for i, argument in enumerate(given) if _could_hold_sizes(argument.type)]
    reached = _sources(module, size_operands(module)) if candidates else set()
    return [i for i in candidates if given[i] in reached]


def _could_hold_sizes(type: ir.Type) -> bool:
    dims = dims_of(type) if TensorOf(INTEGER).accepts(type) else None
    return (
        dims is not None
        and len(dims) < 2
        and all(isinstance(d, int) and d <= MAX_SIZES for d in dims)
    )


def _sources(module: ir.Module, values: Iterable[Value]) -> set[Value]:
    """`values`, and what they are computed from, through calls too."""
    symbols, passed = Symbols(), collections.defaultdict[Value, list[Value]](list)
    for call in find_ops(module.operation, {"func.call"}):
        for body in blocks(symbols.lookup(call, *callee_names(call)) or call)[:1]:
            for inner, outer in zip(body.arguments, call.operands, strict=True):
                passed[inner].append(outer)
            for result, returned in zip(call.results, terminator(body).operands, strict=False):
                passed[result].append(returned)
    pending, reached = list(values), set[Value]()
    while pending:
        if (value := pending.pop()) not in reached:
            reached.add(value)
            source = defining_op(value)
            if source is None or source.name == "func.call":
                pending += passed[value]
            elif source.name not in ("stablehlo.get_dimension_size", "stablehlo.while"):
                pending += source.operands
    return reached


def fix_arguments(main: ir.Operation, values: Mapping[int, NDArray[Any]]) -> None:
    """Builds values into a function. Their arguments stay, and say which value they must have."""
    block = blocks(main)[0]
    notes = notes_of(main, "arg_attrs", len(block.arguments))
    with main.location, ir.InsertionPoint.at_block_begin(block):
        for i, value in values.items():
            literal, argument = make_dense(value, None, main.context), block.arguments[i]
            argument.replace_all_uses_with(cast(stablehlo.constant(literal), argument.type))
            notes[i] = ir.DictAttr.get({**attributes_of(notes[i]), FIXED_VALUE: literal})
    if values:
        main.attributes["arg_attrs"] = ir.ArrayAttr.get(list(notes))
