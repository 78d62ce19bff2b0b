"""Top-k of every kind as a stable sort and a slice, with shapes left dynamic."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from stablehlo_ext._bindings import Value, ir, stablehlo
from stablehlo_ext.core.diagnostics import VerificationError, error_at
from stablehlo_ext.core.operations import key_of, terminator
from stablehlo_ext.ops.kinds import BOOL, FLOAT, kind_of
from stablehlo_ext.ops.sizes import Size, cast, constant, dimension_sizes, known_size, stack_sizes
from stablehlo_ext.types.dims import (
    at_most,
    common_shape,
    element_type,
    shape,
    tensor_type,
    with_element,
)


def malformed(op: ir.Operation, expectation: str, label: str = "attribute") -> VerificationError:
    return error_at(op, label, f"{key_of(op).lstrip('@')} ({label}): expects {expectation}")


def exact_top_k(op: ir.Operation, k: Size, *, largest: bool = True) -> list[Value]:
    """The values and indices that `op` gives, from its first operand."""
    operand: Value = op.operands[0]
    direction = stablehlo.ComparisonDirectionAttr.get("GT" if largest else "LT")
    dims = shape(operand)
    axis, positions = len(dims) - 1, with_element(operand, ir.IntegerType.get_signless(32))
    if all(isinstance(size, int) for size in dims):
        iota = stablehlo.iota(positions, axis)
    else:
        iota = stablehlo.dynamic_iota(positions, stack_sizes(dimension_sizes(operand, dims)), axis)

    def fill(region: ir.Region) -> None:
        scalars = [tensor_type([], element_type(v)) for v in (operand, operand, iota, iota)]
        block = region.blocks.append(*scalars)
        with ir.InsertionPoint(block):
            first, second = list(block.arguments)[:2]
            stablehlo.return_([compare_in_total_order(first, second, direction)])

    return _sort_and_slice(op, [operand, iota], axis, k, fill)


def approximate_top_k(
    op: ir.Operation,
    comparator: ir.Operation,
    axis: int,
    k: Size | None,
    shapes: list[Value] | None,
) -> list[Value]:
    """The exact first entries, a valid approximation. With no `k`, as many as `op` gives."""
    inputs = list(op.operands)[: len(op.results)]
    if k is None and shapes:
        entry = stablehlo.slice(shapes[0], [axis], [axis + 1], [1])
        k = stablehlo.reshape(tensor_type([], element_type(entry)), entry)
    elif k is None:
        k = dimension_sizes(inputs[0], shape(inputs[0]))[axis]
    return _sort_and_slice(op, inputs, axis, k, lambda region: copy_body(comparator, region))


def copy_body(function: ir.Operation, region: ir.Region) -> None:
    """Fills an op's empty region with what `function` does, or the last region of another op."""
    copy = function.clone(ip=False)
    copy.regions[len(copy.regions) - 1].blocks[0].append_to(region)
    last = terminator(region.blocks[0])
    stablehlo.return_(list(last.operands), loc=last.location, ip=ir.InsertionPoint(last))
    last.erase()


def _sort_and_slice(
    op: ir.Operation, inputs: Sequence[Value], axis: int, k: Any, fill: Callable[[ir.Region], None]
) -> list[Value]:
    dims = common_shape(map(shape, inputs))
    declared = common_shape(shape(result) for result in op.results)
    if dims is None or declared is None or len(dims) != len(declared):
        raise malformed(op, "inputs of one shape, and results of one shape of that rank")
    k = declared[axis] if isinstance(declared[axis], int) else known_size(k, "k")
    if isinstance(k, int) and (k < 0 or not at_most(k, dims[axis])):
        raise malformed(op, f"0 <= k <= {dims[axis]}, the reduced size, got k = {k}", "I3")

    sort = stablehlo.SortOp([v.type for v in inputs], list(inputs), dimension=axis, is_stable=True)
    fill(sort.comparator)
    rank = len(dims)
    limits: list[Any] = dimension_sizes(inputs[0], (*dims[:axis], 0, *dims[axis + 1 :]))
    limits[axis] = k
    if all(isinstance(size, int) for value in inputs for size in (*shape(value), k)):
        return [stablehlo.slice(v, [0] * rank, limits, [1] * rank) for v in sort.results]
    stop = stack_sizes(limits)
    start, step = (constant([entry] * rank, element_type(stop)) for entry in (0, 1))
    return [
        stablehlo.real_dynamic_slice(result.type, value, start, stop, step)
        for result, value in zip(op.results, sort.results, strict=True)
    ]


def compare_in_total_order(lhs: Value, rhs: Value, direction: ir.Attribute) -> Value:
    """Compares with -NaN < -inf < -0.0 < 0.0 < inf < NaN, for static shapes.

    It does so on integers, because the reference interpreter ignores `TOTALORDER`.
    """
    compared: Value = stablehlo.compare(_sort_key(lhs), _sort_key(rhs), direction)
    return compared


def _sort_key(value: Value) -> Value:
    element = element_type(value)
    if kind_of(element) == BOOL:  # Some compilers read true as -1.
        return cast(value, with_element(value, ir.IntegerType.get_signless(32)))
    if kind_of(element) != FLOAT:
        return value
    width = ir.FloatType(element).width
    if str(element).endswith("FNUZ"):  # Its one NaN has the bits of -0.0, and XLA puts it first.
        value, width = cast(value, with_element(value, ir.F32Type.get())), 32
        value = stablehlo.select(_is_nan(value), _filled(value, -np.inf), value)
    elif width < 8 or str(element).endswith("FNU"):  # No integer type, or no sign bit.
        value, width = cast(value, with_element(value, ir.F32Type.get())), 32
    integer = ir.IntegerType.get_signless(width)
    keys = with_element(value, integer)

    def splat(number: int) -> Value:
        literal = ir.DenseElementsAttr.get_splat(keys, ir.IntegerAttr.get(integer, number))
        constant: Value = stablehlo.constant(literal)
        return constant

    # The bits of a float order like a sign and a magnitude, so negative ones are flipped.
    bits = stablehlo.bitcast_convert(keys, value)
    is_negative = stablehlo.compare(bits, splat(0), stablehlo.ComparisonDirectionAttr.get("LT"))
    key: Value = stablehlo.select(
        is_negative, stablehlo.xor(bits, splat(2 ** (width - 1) - 1)), bits
    )
    return key


def _is_nan(value: Value) -> Value:
    found: Value = stablehlo.compare(value, value, stablehlo.ComparisonDirectionAttr.get("NE"))
    return found


def _filled(like: Value, number: float) -> Value:
    return constant(np.broadcast_to(np.float32(number), ir.ShapedType(like.type).shape), None)
