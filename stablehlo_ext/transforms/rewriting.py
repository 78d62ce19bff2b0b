"""Small edits that several transforms make, each to its own copy of a module."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Sequence

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import Value, ir, passmanager, stablehlo
from stablehlo_ext.core.diagnostics import capture, raise_on_errors
from stablehlo_ext.dynamic.draft import Draft
from stablehlo_ext.ops.kinds import BOOL, FLOAT, kind_of
from stablehlo_ext.types.dims import element_type, shape, tensor_type


def run_passes(module: ir.Module, passes: str) -> None:
    """Runs a pipeline on `module`. Every op handle into it is invalid afterwards.

    It does not verify after each pass, which would take longer than the passes do.
    """
    _bindings.register_passes()
    manager = passmanager.PassManager.parse(f"builtin.module({passes})", module.context)
    manager.enable_verifier(False)
    with capture(module.context) as found:
        manager.run(module.operation)
    raise_on_errors(found)


@contextlib.contextmanager
def before(op: ir.Operation) -> Iterator[Draft]:
    """Builds just before `op`, with its location."""
    with op.location, ir.InsertionPoint(op):
        yield Draft(op.context)


def replace(op: ir.Operation, values: Sequence[Value]) -> None:
    """Erases `op` in favour of `values`, which are cast where only their shapes differ."""
    with before(op):
        for old, new in zip(op.results, values, strict=True):
            old.replace_all_uses_with(cast(new, old.type))
    op.erase()


def retype(result: Value, type: ir.Type, back: str = "stablehlo.convert") -> None:
    """Gives an op's result another type. Its users get the old one, through the op `back`."""
    old, op = result.type, ir.OpResult(result).owner.operation
    if type != old:
        result.set_type(type)
        place = ir.InsertionPoint.after(op)
        restored = ir.Operation.create(back, [old], [result], loc=op.location, ip=place)
        result.replace_all_uses_except(restored.result, restored)


def cast(value: Value, type: ir.Type) -> Value:
    return value if value.type == type else stablehlo.convert(type, value)


def with_element(value: Value, element: ir.Type) -> ir.Type:
    if isinstance(value.type, ir.UnrankedTensorType):
        return ir.UnrankedTensorType.get(element)
    return tensor_type(shape(value), element)


def remove_attributes(op: ir.Operation, names: Iterable[str]) -> None:
    attributes = op.attributes
    for name in names:
        if name in attributes:
            del attributes[name]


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
    if width < 8 or str(element).endswith("FNU"):  # No integer type, or no sign bit.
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
