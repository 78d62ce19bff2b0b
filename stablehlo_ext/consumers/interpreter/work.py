"""An estimate of how many scalar operations the reference interpreter needs for a module."""

from __future__ import annotations

import contextlib
import graphlib
import math

from stablehlo_ext._bindings import Value, ir, stablehlo
from stablehlo_ext.attributes.literals import constant_size
from stablehlo_ext.core.operations import blocks, find_ops, terminator
from stablehlo_ext.ops.symbols import CALLERS, callee_names, symbol_of
from stablehlo_ext.passes.constants import CONSTANT
from stablehlo_ext.passes.editing import ints_attr, made_by
from stablehlo_ext.passes.entry_function import functions_of

_WHILE = "stablehlo.while"


def estimate_work(module: ir.Module) -> int:
    """The scalar operations of the costliest function, with those of its loops and calls."""
    functions = {symbol_of(function): function for function in functions_of(module)}
    callees = {
        name: [callee for op in find_ops(function, CALLERS) for callee in callee_names(op)]
        for name, function in functions.items()
    }
    totals: dict[str, int] = {}
    with contextlib.suppress(graphlib.CycleError):  # The depth of a recursion is unknown.
        for name in graphlib.TopologicalSorter(callees).static_order():
            totals[name] = _function_work(functions[name], totals) if name in functions else 0
    return max(totals.values(), default=0)


def _function_work(function: ir.Operation, totals: dict[str, int]) -> int:
    inside: dict[ir.Operation | None, int] = {}  # For each op, the work of the ops in its regions.
    for op in find_ops(function):
        work = _own_work(op) + inside.get(op, 0) * (_trip_count(op) if op.name == _WHILE else 1)
        if op.name in CALLERS:
            work += sum(totals.get(name, 0) for name in callee_names(op))
        inside[op.parent] = inside.get(op.parent, 0) + work
    return inside.get(function, 0)


def _trip_count(loop: ir.Operation) -> int:
    """The steps of a loop that counts from one constant up to another, and 1 for any other."""
    condition = blocks(loop)[0]
    test = made_by(terminator(condition).operands[0], "stablehlo.compare")
    if test is None:
        return 1
    starts: dict[Value, Value] = dict(zip(condition.arguments, loop.operands, strict=True))
    start, stop = (constant_size(starts.get(value, value)) for value in test.operands)
    return 1 if start is None or stop is None else max(stop - start, 1)


def _element_count(value: Value) -> int:
    return math.prod(value.type.shape) if isinstance(value.type, ir.RankedTensorType) else 0


def _own_work(op: ir.Operation) -> int:
    values = [*op.results, *op.operands] if len(op.regions) else op.results
    work = max(map(_element_count, values), default=0)
    if op.name == "stablehlo.dot_general":
        numbers = stablehlo.DotDimensionNumbers(op.attributes["dot_dimension_numbers"])
        sizes = op.operands[0].type.shape
        return work * math.prod(int(sizes[i]) for i in numbers.lhs_contracting_dimensions)
    if op.name == "stablehlo.convolution":
        roles = stablehlo.ConvDimensionNumbers(op.attributes["dimension_numbers"])
        features = op.operands[1].type.shape[roles.kernel_output_feature_dimension]
        return work * _element_count(op.operands[1]) // max(int(features), 1)
    if op.name == "stablehlo.reduce_window":
        return _element_count(op.results[0]) * math.prod(ints_attr(op, "window_dimensions"))
    return 0 if op.name == CONSTANT else work
