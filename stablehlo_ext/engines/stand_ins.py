"""Stand-ins for what the refiner must not see, or gets wrong, and how they are taken out again."""

from __future__ import annotations

import contextlib
import re
from typing import Any

from stablehlo_ext._bindings import Value, attribute_names, defining_op, ir
from stablehlo_ext.attributes.literals import constant_integers, named_attribute
from stablehlo_ext.core.diagnostics import VerificationError, error_at
from stablehlo_ext.core.lifetime import remember
from stablehlo_ext.core.operations import CUSTOM_CALL, find_ops, is_unused, target_of
from stablehlo_ext.core.text import STRING
from stablehlo_ext.ops.custom_call import custom_call
from stablehlo_ext.ops.sizes import dimension_sizes, stack_sizes
from stablehlo_ext.rewrites.driver import number
from stablehlo_ext.rewrites.entry import notes_of
from stablehlo_ext.rewrites.weights import CONSTANT, is_dense, is_large, read_resource
from stablehlo_ext.types.dims import dims_of, element_type, is_dynamic, shape

_WEIGHT, _BITCAST, _PRODUCT = (f"stablehlo_ext.{n}" for n in ("weight", "bitcast", "product"))
_HIDDEN = "stablehlo_ext.hidden."
_STRING = re.compile(STRING)
_VENDORS = re.compile(r"[#!](?!(?:stablehlo|chlo|mhlo|sdy|quant|sparse_tensor)\b)[A-Za-z_]\w*[.<]")


class StandIns:
    """Changes a module for the refiner. `restore` undoes that, in a refined copy."""

    def __init__(self, module: ir.Module) -> None:
        self._weights: list[ir.Operation] = []
        self._attributes = hide_vendor_attributes(module)
        sizes: dict[Value, bool] = {}
        names = {CONSTANT, "stablehlo.bitcast_convert", "stablehlo.multiply"}
        for op in find_ops(module.operation, names):
            if op.name == CONSTANT:
                self._hold_weight(op)
            elif op.name == "stablehlo.bitcast_convert":
                _give_shape(op)
            elif str(op.result.type) in ("tensor<i32>", "tensor<1xi32>") and _is_size(
                op.result, sizes
            ):
                custom_call(
                    _PRODUCT, result_types=[], operands=list(op.operands), has_side_effect=True,
                    loc=op.location, ip=ir.InsertionPoint(op),
                )  # fmt: skip

    def _hold_weight(self, op: ir.Operation) -> None:
        """Shapes never depend on a weight, so it need not go to the child process and back."""
        if not is_large(op):
            with contextlib.suppress(VerificationError):  # An elided one has a shape all the same.
                read_resource(op)
            if is_dense(op):
                return
        _replace(op, _WEIGHT, [], extra_attributes={"index": len(self._weights)})
        self._weights.append(op.detach_from_parent().operation)

    def restore(self, module: ir.Module) -> None:
        for call in find_ops(module.operation, {CUSTOM_CALL}):
            target, place = target_of(call), ir.InsertionPoint(call)
            if target == _PRODUCT:
                _check_product(call)
            elif target in (_WEIGHT, _BITCAST):
                if target == _WEIGHT:  # A clone shares the attribute's storage.
                    real = self._weights[number(call, "index")].clone(ip=place).operation
                else:
                    real = ir.Operation.create(
                        "stablehlo.bitcast_convert", [call.result.type], [call.operands[0]],
                        loc=call.location, ip=place,
                    )  # fmt: skip
                call.result.replace_all_uses_with(real.result)
                call.erase()
        for op in find_ops(module.operation) if self._attributes else ():
            for name in [name for name in attribute_names(op) if name.startswith(_HIDDEN)]:
                op.attributes[name.removeprefix(_HIDDEN)] = self._attributes[number(op, name)]
                del op.attributes[name]


def _replace(op: ir.Operation, target: str, operands: list[Value], **options: Any) -> None:
    call = custom_call(
        target, result_types=[op.result.type], operands=operands, loc=op.location,
        ip=ir.InsertionPoint(op), **options,
    )  # fmt: skip
    op.result.replace_all_uses_with(call.results[0])


def _give_shape(bitcast: ir.Operation) -> None:
    """The refiner crashes on a quantized bitcast, and has no rule for a change of width."""
    operand, result = bitcast.operands[0], bitcast.result
    is_plain = all(
        isinstance(element_type(v), (ir.IntegerType, ir.FloatType)) for v in (operand, result)
    )
    if not is_dynamic(result.type) or (is_plain and len(shape(operand)) == len(shape(result))):
        return
    with bitcast.location, ir.InsertionPoint(bitcast):
        # The two share all dimensions but the last of the narrower one.
        shared = dimension_sizes(operand, shape(operand)[: len(shape(result))])
        if None in (own := shape(result)[len(shared) :]):
            return
        sizes: Any = [*shared, *own]
        _replace(bitcast, _BITCAST, [operand], result_shapes=[stack_sizes(sizes)])
    bitcast.erase()


def _is_size(value: Value, known: dict[Value, bool]) -> bool:
    """Whether `value` is computed from a size. `known` keeps what earlier calls found."""
    pending = [value]
    while pending:
        source = defining_op(current := pending[-1])
        if source is None:
            known[current] = _is_passed_size(current)
        elif source.name == "stablehlo.get_dimension_size" or dims_of(current.type) not in (
            (),
            (1,),
        ):
            known[current] = source.name in (
                "stablehlo.get_dimension_size",
                "stablehlo.concatenate",
            )
        elif unknown := [operand for operand in source.operands if operand not in known]:
            pending += unknown
            continue
        else:
            known[current] = any(known[operand] for operand in source.operands)
        pending.pop()
    return known[value]


def _is_passed_size(value: Value) -> bool:
    """JAX passes its dimension variables to every function but the entry."""
    argument: Any = ir.BlockArgument(value)
    function, count = argument.owner.owner.operation, len(argument.owner.arguments)
    return "jax.global_constant" in notes_of(function, "arg_attrs", count)[argument.arg_number]


def _check_product(probe: ir.Operation) -> None:
    factors = [constant_integers(value) for value in probe.operands]
    if factors[0] and factors[1] and not -(2**31) <= factors[0][0] * factors[1][0] < 2**31:
        raise error_at(
            probe,
            "specialize",
            f"cannot specialize stablehlo.multiply: {factors[0][0]} * {factors[1][0]} overflows "
            "the 32 bits in which this module counts sizes. In JAX, export with jax_enable_x64",
        )
    sources = dict.fromkeys(filter(None, map(defining_op, probe.operands)))
    probe.erase()
    for source in sources:
        if source.name == CONSTANT and is_unused(source):
            source.erase()


def hide_vendor_attributes(module: ir.Module) -> list[ir.Attribute]:
    """Takes out the attributes that XLA cannot parse. Each leaves its position in the list."""
    hidden: list[ir.Attribute] = []
    if remember(module).origin.has_vendor_attributes or module.context.allow_unregistered_dialects:
        i64 = ir.IntegerType.get_signless(64)
        for op in find_ops(module.operation):
            for name in set(attribute_names(op)) - {"value", "function_type"}:
                found = named_attribute(op, name)
                is_data = isinstance(found, (ir.DenseElementsAttr, ir.StringAttr))
                if not is_data and _VENDORS.search(_STRING.sub("", str(found))):
                    op.attributes[_HIDDEN + name] = ir.IntegerAttr.get(i64, len(hidden))
                    hidden.append(found)
                    del op.attributes[name]
    return hidden
