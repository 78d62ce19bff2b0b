"""Hiding from XLA's refiner the calls and composites that it would otherwise expand."""

from __future__ import annotations

import itertools
from collections.abc import Callable

import numpy as np

from stablehlo_ext._bindings import Value, func, ir
from stablehlo_ext.attributes.values import attributes_of
from stablehlo_ext.core.operations import CUSTOM_CALL, blocks, find_ops
from stablehlo_ext.core.rollback import erase_unused
from stablehlo_ext.ops.functions import function, unused_name
from stablehlo_ext.ops.shape_operands import constant
from stablehlo_ext.ops.symbols import callee_names, set_signature, signature_of, symbol_of
from stablehlo_ext.passes.driver import COMPOSITE, Predicate
from stablehlo_ext.passes.editing import int_attr, remove_attributes
from stablehlo_ext.passes.entry_function import attr_dicts, functions_of
from stablehlo_ext.passes.tensor_rewrites import is_dynamic_op

_PREFIX = "stablehlo_ext.protected."
# On a function that is called in place of a dynamic composite: the composite's attributes.
_COMPOSITE_ATTRIBUTES = "stablehlo_ext.composite"
_OPERAND_COUNT = "stablehlo_ext.operand_count"  # How many of its arguments follow the separator.
_NAME_ATTRIBUTES = {CUSTOM_CALL: "call_target_name", COMPOSITE: "name"}


def protect(module: ir.Module, is_protected: Predicate) -> bool:
    """Renames or outlines the selected ops, in place. Returns whether there were any."""
    ops = list(filter(is_protected, find_ops(module.operation, _NAME_ATTRIBUTES)))
    for op in ops:
        if op.name == COMPOSITE and is_dynamic_op(op):
            _composite_to_call(module, op)
        else:
            _rename(op, lambda name: _PREFIX.encode() + name)
    return bool(ops)


def _rename(op: ir.Operation, changed: Callable[[bytes], bytes]) -> None:
    key = _NAME_ATTRIBUTES[op.name]
    op.attributes[key] = ir.StringAttr.get(changed(ir.StringAttr(op.attributes[key]).value_bytes))


def _composite_to_call(module: ir.Module, op: ir.Operation) -> None:
    """Replaces a composite, for which the refiner has no shape rule, with a call that stays.

    The callee is a new function for this one use, which calls the decomposition. The refiner takes
    leading integer arguments for dimension variables and removes them, so a float separates JAX's
    real dimension variables from the composite's own operands.
    """
    [stem] = callee_names(op)
    decomposition, operands = ir.SymbolTable(module.operation)[stem].operation, list(op.operands)
    attrs = attr_dicts(decomposition, "arg_attrs", len(operands))
    count = len(list(itertools.takewhile(lambda own: "jax.global_constant" in own, attrs)))
    with op.location, ir.InsertionPoint(op):
        operands.insert(count, constant(0, np.float32))
        name, results = unused_name(module.operation, stem), list(op.results.types)

        @function(name, [value.type for value in operands], public=False)
        def wrapper(*values: Value) -> ir.OpView:
            return func.CallOp(results, stem, [*values[:count], *values[count + 1 :]])

    attributes = {k: v for k, v in attributes_of(op).items() if k != "decomposition"}
    wrapper.attributes[_COMPOSITE_ATTRIBUTES] = ir.DictAttr.get(attributes)
    wrapper.attributes[_OPERAND_COUNT] = ir.IntegerAttr.get(ir.IndexType.get(), len(attrs) - count)
    wrapper.attributes["no_inline"] = ir.UnitAttr.get()
    _replace(op, "func.call", operands, callee=ir.FlatSymbolRefAttr.get(name))


def _replace(
    op: ir.Operation, name: str, operands: list[Value], /, **attributes: ir.Attribute
) -> None:
    with op.location, ir.InsertionPoint(op):
        created = ir.Operation.create(name, op.results.types, operands, attributes)
    for old, new in zip(op.results, created.results, strict=True):
        old.replace_all_uses_with(new)
    op.erase()


def unprotect(module: ir.Module) -> None:
    """Undoes `protect` in a refined copy of the module."""
    for op in find_ops(module.operation, _NAME_ATTRIBUTES):
        _rename(op, lambda name: name.removeprefix(_PREFIX.encode()))
    marked = {
        symbol_of(f): f for f in functions_of(module) if _COMPOSITE_ATTRIBUTES in f.attributes
    }
    separators = {
        name: len(signature_of(f).inputs) - int_attr(f, _OPERAND_COUNT) - 1
        for name, f in marked.items()
    }
    for call in find_ops(module.operation, {"func.call"}):
        if (name := callee_names(call)[0]) in marked:
            saved = attributes_of(ir.DictAttr(marked[name].attributes[_COMPOSITE_ATTRIBUTES]))
            operands = [value for i, value in enumerate(call.operands) if i != separators[name]]
            _replace(call, COMPOSITE, operands, **saved, decomposition=call.attributes["callee"])
    for name, wrapper in marked.items():
        remove_attributes(wrapper, [_COMPOSITE_ATTRIBUTES, _OPERAND_COUNT, "no_inline"])
        block = blocks(wrapper)[0]
        block.erase_argument(separators[name])
        set_signature(wrapper, list(block.arguments.types), list(signature_of(wrapper).results))
    if marked:
        erase_unused(module.operation)
