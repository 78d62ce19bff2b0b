"""Folding the sizes that the refiner cannot, such as a product by `reduce`, on the interpreter."""

from __future__ import annotations

import math
from typing import Any

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import Value, func, ir
from stablehlo_ext.attributes.literals import MAX_SIZES
from stablehlo_ext.consumers.fitting import build
from stablehlo_ext.consumers.interpreter.run import INTERPRETER
from stablehlo_ext.core.dataflow import backward_slice, captured_values, clone
from stablehlo_ext.core.operations import find_ops
from stablehlo_ext.ops.shape_operands import constant
from stablehlo_ext.ops.symbols import set_signature
from stablehlo_ext.passes.constants import CONSTANT
from stablehlo_ext.passes.refine.size_arguments import size_operands

_NOT_FOLDED = {f"stablehlo.{name}" for name in "custom_call composite rng while".split()}


def fold_sizes(module: ir.Module) -> bool:
    """Replaces each size that follows from constants with a constant. Returns whether any did."""
    known, definitions = set[Value](), dict[Value, ir.Operation]()
    # A value is defined before its uses, and an op comes after those inside it.
    for op in find_ops(module.operation):
        if _is_foldable(op) and known.issuperset([*op.operands, *captured_values(op)]):
            known.update(op.results)
            definitions.update(dict.fromkeys(op.results, op))
    wanted = [
        v
        for v in dict.fromkeys(size_operands(module, {}))
        if v in known and definitions[v].name != CONSTANT
    ]
    if not wanted:
        return False
    try:
        numbers = build(_computing(wanted, definitions), INTERPRETER, {})([])
    except ValueError:
        return False  # The op that needs the size is then reported as unrefined.
    for value, found in zip(wanted, numbers, strict=True):
        with definitions[value].location, ir.InsertionPoint(definitions[value]):
            value.replace_all_uses_with(constant(found, None))
    return True


def _is_foldable(op: ir.Operation) -> bool:
    types: Any = op.results.types
    return (
        op.name.startswith("stablehlo.")
        and op.name not in _NOT_FOLDED
        and all(isinstance(type, ir.RankedTensorType) and type.has_static_shape for type in types)
        and all(math.prod(type.shape) <= MAX_SIZES for type in types)
    )


def _computing(wanted: list[Value], definitions: dict[Value, ir.Operation]) -> ir.Module:
    """Builds a module whose `main` returns `wanted`."""
    needed, module, copies = backward_slice(wanted), ir.Module.create(), dict[Value, Value]()
    main, block = _bindings.add_function("main", [], None, ir.InsertionPoint(module.body))
    with ir.InsertionPoint(block):
        for value, op in definitions.items():
            if value in needed and value not in copies:
                clone(op, copies)
        func.ReturnOp([copies[value] for value in wanted])
    set_signature(main.operation, [], [value.type for value in wanted])
    return module
