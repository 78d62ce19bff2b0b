"""Placeholders for what XLA's refiner must not see or gets wrong, and their removal afterwards."""

from __future__ import annotations

import contextlib
import re
from typing import Any

from stablehlo_ext._bindings import Value, attribute_names, defining_op, ir
from stablehlo_ext.attributes.literals import constant_integers, named_attribute
from stablehlo_ext.attributes.values import attributes_of
from stablehlo_ext.core.diagnostics import VerificationError, error_at
from stablehlo_ext.core.escaping import STRING
from stablehlo_ext.core.lifetime import module_state
from stablehlo_ext.core.operations import CUSTOM_CALL, find_ops, is_unused, target_of
from stablehlo_ext.ops.custom_call import custom_call
from stablehlo_ext.ops.shape_operands import dimension_sizes, stack_sizes
from stablehlo_ext.passes.constants import CONSTANT, is_dense, is_large, read_resource
from stablehlo_ext.passes.decompose.gather import gathers_elements
from stablehlo_ext.passes.editing import int_attr
from stablehlo_ext.passes.entry_function import attr_dicts
from stablehlo_ext.passes.sharding.annotations import drop_annotations
from stablehlo_ext.tensor.tensor import full
from stablehlo_ext.types.dims import dims_of, element_type, is_dynamic, shape

_WEIGHT, _PRODUCT = "stablehlo_ext.weight", "stablehlo_ext.product"
_SHAPED_OP = "stablehlo_ext.shaped_op"
_BITCAST, _GATHER = "stablehlo.bitcast_convert", "stablehlo.gather"
_SIZE_TYPES = ("tensor<i32>", "tensor<1xi32>")
_HIDDEN = "stablehlo_ext.hidden."
_STRING = re.compile(STRING)
_VENDORS = re.compile(r"[#!](?!(?:stablehlo|chlo|mhlo|sdy|quant|sparse_tensor)\b)[A-Za-z_]\w*[.<]")


class Placeholders:
    """Puts placeholders into a module, in place. `restore` takes them out of a refined copy."""

    def __init__(self, module: ir.Module) -> None:
        self._weights: list[ir.Operation] = []
        self._shaped_ops: list[tuple[str, dict[str, ir.Attribute]]] = []
        self._attributes = hide_vendor_attributes(module)
        sizes: dict[Value, bool] = {}
        for op in find_ops(module.operation, {CONSTANT, _BITCAST, _GATHER, "stablehlo.multiply"}):
            if op.name == CONSTANT:
                self._hold_weight(op)
            elif op.name in (_BITCAST, _GATHER):
                self._give_shape(op)
            elif str(op.result.type) in _SIZE_TYPES and _is_size(op.result, sizes):
                custom_call(
                    _PRODUCT, result_types=[], operands=list(op.operands), has_side_effect=True,
                    loc=op.location, ip=ir.InsertionPoint(op),
                )  # fmt: skip

    def _hold_weight(self, op: ir.Operation) -> None:
        """Takes out a large constant, on which no shape depends, to avoid copying it."""
        if not is_large(op):
            with contextlib.suppress(VerificationError):  # An elided one has a shape all the same.
                read_resource(op)
            if is_dense(op):
                return
        _replace(op, _WEIGHT, [], extra_attributes={"index": len(self._weights)})
        self._weights.append(op.detach_from_parent().operation)

    def _give_shape(self, op: ir.Operation) -> None:
        """Replaces an op that the refiner could fail on with a call that has a shape operand."""
        with op.location, ir.InsertionPoint(op):
            sizes = _bitcast_sizes(op) if op.name == _BITCAST else _gather_sizes(op)
            if sizes is None:
                return
            index, shapes = {"index": len(self._shaped_ops)}, [stack_sizes(sizes)]
            _replace(
                op, _SHAPED_OP, list(op.operands), result_shapes=shapes, extra_attributes=index
            )
        self._shaped_ops.append((op.name, attributes_of(op)))
        op.erase()

    def restore(self, module: ir.Module) -> None:
        for call in find_ops(module.operation, {CUSTOM_CALL}):
            if (target := target_of(call)) == _PRODUCT:
                _check_product(call)
            elif target in (_WEIGHT, _SHAPED_OP):
                with call.location, ir.InsertionPoint(call):
                    call.result.replace_all_uses_with(self._original(call))
                call.erase()
        for op in find_ops(module.operation) if self._attributes else ():
            for name in [name for name in attribute_names(op) if name.startswith(_HIDDEN)]:
                op.attributes[name.removeprefix(_HIDDEN)] = self._attributes[int_attr(op, name)]
                del op.attributes[name]
        if self._attributes:  # Shardings were hidden with them, and their mesh has gone since.
            drop_annotations(module)

    def _original(self, call: ir.Operation) -> Value:
        """Builds the op that a placeholder stands for."""
        if target_of(call) == _WEIGHT:  # A clone shares the attribute's storage.
            return self._weights[int_attr(call, "index")].clone().operation.result
        (name, attributes), type = self._shaped_ops[int_attr(call, "index")], call.result.type
        operands = list(call.operands)[: 2 if name == _GATHER else 1]
        if name == _GATHER and 0 in shape(operands[0]) and not is_dynamic(type):
            # The gather would be invalid. A decomposed `pad` selects none of these elements.
            return full(type.shape, 0, type.element_type).value
        return ir.Operation.create(name, [type], operands, attributes).result


def _replace(op: ir.Operation, target: str, operands: list[Value], **options: Any) -> None:
    call = custom_call(
        target, result_types=[op.result.type], operands=operands, loc=op.location,
        ip=ir.InsertionPoint(op), **options,
    )  # fmt: skip
    op.result.replace_all_uses_with(call.results[0])


def _bitcast_sizes(bitcast: ir.Operation) -> list[Any] | None:
    """The sizes of a dynamic bitcast that is quantized or changes the width, and otherwise None.

    The refiner crashes on the first kind, and has no shape rule for the second.
    """
    operand, result = bitcast.operands[0], bitcast.result
    is_plain = all(
        isinstance(element_type(v), (ir.IntegerType, ir.FloatType)) for v in (operand, result)
    )
    if not is_dynamic(result.type) or (is_plain and len(shape(operand)) == len(shape(result))):
        return None
    # The two share all dimensions but the last of the narrower one.
    shared = shape(operand)[: len(shape(result))]
    own = shape(result)[len(shared) :]
    return None if None in own else [*dimension_sizes(operand, shared), *own]


def _gather_sizes(gather: ir.Operation) -> list[Any] | None:
    """The sizes of a gather of elements whose operand may turn out empty, and otherwise None."""
    operand, starts = gather.operands
    is_ranked = all(dims_of(value.type) for value in (operand, starts, gather.result))
    if not (is_ranked and is_dynamic(operand.type) and gathers_elements(gather)):
        return None
    return dimension_sizes(starts, shape(starts)[:-1])


def _is_size(value: Value, known: dict[Value, bool]) -> bool:
    """Whether `value` is computed from a size. `known` caches the answers."""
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
    """Whether an argument is a dimension variable, which JAX passes to its inner functions."""
    argument: Any = ir.BlockArgument(value)
    function, count = argument.owner.owner.operation, len(argument.owner.arguments)
    return "jax.global_constant" in attr_dicts(function, "arg_attrs", count)[argument.arg_number]


def _check_product(probe: ir.Operation) -> None:
    """Raises if a product of sizes overflows i32, and otherwise erases its placeholder."""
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
    """Removes the attributes that XLA cannot parse, and returns them. An index replaces each."""
    hidden: list[ir.Attribute] = []
    if (
        module_state(module).origin.has_vendor_attributes
        or module.context.allow_unregistered_dialects
    ):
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
