"""Sizes that the refiner cannot compute, such as a product by `reduce`, from the interpreter."""

from __future__ import annotations

import math
from typing import Any

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import Value, func, ir
from stablehlo_ext.attributes.literals import MAX_SIZES
from stablehlo_ext.core.operations import defined_values, find_ops
from stablehlo_ext.engines.interpreter import prepare_interpreter
from stablehlo_ext.ops.sizes import constant
from stablehlo_ext.ops.symbols import set_signature
from stablehlo_ext.rewrites.size_arguments import size_operands
from stablehlo_ext.rewrites.weights import CONSTANT

_NOT_FOLDED = {f"stablehlo.{name}" for name in "custom_call composite rng while".split()}


def fold_sizes(module: ir.Module) -> bool:
    """Makes a constant of each size that follows from constants alone. Says if there was one."""
    known, steps = set[Value](), dict[Value, ir.Operation]()
    # A value is defined before its uses, and an op comes after those inside it.
    for op in find_ops(module.operation):
        if _is_foldable(op) and all(value in known for value in _inputs(op)):
            known.update(op.results)
            steps.update(dict.fromkeys(op.results, op))
    wanted = [
        v for v in dict.fromkeys(size_operands(module)) if v in known and steps[v].name != CONSTANT
    ]
    if not wanted:
        return False
    try:
        numbers = prepare_interpreter(_computing(wanted, steps))([])
    except ValueError:
        return False  # The op that needs the size is then refused by name.
    for value, found in zip(wanted, numbers, strict=True):
        with steps[value].location, ir.InsertionPoint(steps[value]):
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


def _inputs(op: ir.Operation) -> list[Value]:
    """Its operands, and what its regions use from outside."""
    inside = find_ops(op) if len(op.regions) else [op]
    own = {value for x in inside for value in defined_values(x)}
    return [value for x in inside for value in x.operands if value not in own]


def _computing(wanted: list[Value], steps: dict[Value, ir.Operation]) -> ir.Module:
    """A module whose `main` returns `wanted`."""
    needed, pending = set[Value](), list(wanted)
    while pending:
        if (value := pending.pop()) not in needed:
            needed.add(value)
            pending += _inputs(steps[value])
    module, copies = ir.Module.create(), dict[Value, Value]()
    main, block = _bindings.add_function("main", [], None, ir.InsertionPoint(module.body))
    with ir.InsertionPoint(block):
        for value, op in steps.items():
            if value in needed and value not in copies:
                for inner in find_ops(copy := op.clone().operation):
                    for i, operand in enumerate(inner.operands):
                        inner.operands[i] = copies.get(operand, operand)
                copies.update(zip(op.results, copy.results, strict=True))
        func.ReturnOp([copies[value] for value in wanted])
    set_signature(main.operation, [], [value.type for value in wanted])
    return module
