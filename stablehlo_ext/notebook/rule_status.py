"""The status of each rule of a call: held, broken, or undecided until the call runs.

The verifier passes a rule whenever it can hold. To find out whether it must hold, the rule is
checked again on copies of the call whose dynamic sizes and integer operands have trial values.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from stablehlo_ext._bindings import Value, defining_op, ir
from stablehlo_ext.attributes.literals import constant_integers
from stablehlo_ext.core.context import entered
from stablehlo_ext.core.diagnostics import Diagnostic, has_errors
from stablehlo_ext.declarations.call import DeclaredCall
from stablehlo_ext.declarations.fields import Rule
from stablehlo_ext.declarations.verifier import Verifier
from stablehlo_ext.ops.shape_operands import constant, shape_operand_indices
from stablehlo_ext.ops.symbols import Symbols
from stablehlo_ext.types.dims import (
    Bounded,
    Dim,
    Dims,
    dims_of,
    element_type,
    is_dynamic,
    tensor_type,
)
from stablehlo_ext.types.dtypes import element_info
from stablehlo_ext.types.kinds import INTEGER, TensorOf

# The index of an operand or a result, and a dimension. None means its elements, or else its rank.
_Unknown: TypeAlias = tuple[int, int | None]

_HUGE = 2**40 + 2**31 - 1  # Truncated to 32 bits, it is the largest int32.
_NUMBERS = (2, 3, 1, 0, 7, _HUGE)
_MAX_TRIALS, _MAX_PAIRED = 2000, 24
_MAX_ELEMENTS, _RANKS = 64, 5


class RuleStatus(NamedTuple):
    """One rule, its status, and the diagnostics that report it."""

    rule: Rule
    status: Literal["held", "undecided", "warning", "broken"]
    diagnostics: list[Diagnostic]


class _SymbolsOfCall(Symbols):
    """Resolves names from the original call, since a trial copy is outside the module."""

    def __init__(self, call: ir.Operation) -> None:
        super().__init__()
        self._call = call

    def lookup(self, user: ir.Operation, name: str) -> ir.Operation | None:
        return super().lookup(self._call, name)


def rule_statuses(call: DeclaredCall) -> list[RuleStatus]:
    """Returns the status of each of the call's rules, in their order. Leaves the call unchanged."""
    violations, found = Verifier(call, Symbols()).run(), []
    uncertain = {rule for rule, _ in violations} | _uncertain_rules(call)
    for rule in call.rules:
        if diagnostics := [d for broken, d in violations if broken == rule and d]:
            found.append(
                RuleStatus(rule, "broken" if has_errors(diagnostics) else "warning", diagnostics)
            )
        else:
            found.append(RuleStatus(rule, "undecided" if rule in uncertain else "held", []))
    return found


def _uncertain_rules(call: DeclaredCall) -> set[Rule]:
    """Returns the rules that some trial violates, or that no trial can check."""
    op, symbols = call.operation, _SymbolsOfCall(call.operation)
    values = [*op.operands, *op.results]
    known = [dims_of(value.type) for value in values]
    try:
        shapes = shape_operand_indices(op) or []
    except ValueError:
        return set()
    for i, index in zip(range(len(op.operands), len(values)), shapes, strict=False):
        if (sizes := constant_integers(values[index])) and min(sizes) >= 0:
            known[i] = tuple(sizes)
    unknowns: list[_Unknown] = [
        (i, axis) for i, dims in enumerate(known) for axis, size in enumerate(dims or ())
        if not isinstance(size, int)
    ]  # fmt: skip
    unknowns += [
        (i, None) for i, v in enumerate(values) if isinstance(v.type, ir.UnrankedTensorType)
    ]
    unknowns += [
        (i, None) for i, v in enumerate(op.operands) if i not in shapes and _is_unknown_integer(v)
    ]
    static = [size for dims in known for size in dims or () if isinstance(size, int)]
    broken, unchecked = set[Rule](), set(call.rules if unknowns else ())
    with entered(op.context):
        for trial in itertools.islice(_trials(unknowns, static), _MAX_TRIALS):
            scratch = ir.Module.create()
            with ir.InsertionPoint(scratch.body):
                violations = Verifier(type(call)._borrow(_copy(op, known, trial)), symbols).run()
            broken.update(rule for rule, found in violations if found)
            unchecked &= {rule for rule, _ in violations}
    return broken | unchecked


def _is_unknown_integer(operand: Value) -> bool:
    """Returns whether `operand` is a small integer tensor that is not a constant."""
    is_small = TensorOf(INTEGER).accepts(operand.type) and not is_dynamic(operand.type)
    is_small = is_small and 0 < math.prod(operand.type.shape) <= _MAX_ELEMENTS
    return is_small and constant_integers(operand) is None


def _trials(unknowns: list[_Unknown], static: list[int]) -> Iterator[Mapping[_Unknown, int]]:
    """Yields trial values: all equal, then each pair different, then all equal but one."""
    numbers = list(dict.fromkeys([*_NUMBERS[:2], *static, *_NUMBERS])) if unknowns else []
    yield from (dict.fromkeys(unknowns, number) for number in numbers)
    yield from ({a: 2, b: 3} for a, b in itertools.combinations(unknowns[:_MAX_PAIRED], 2))
    for number, odd in itertools.product(numbers, unknowns):
        for other in (number + 1, 0, -1 if odd[1] is None else 1, _HUGE):
            yield dict.fromkeys(unknowns, number) | {odd: other}


def _trial_size(size: Dim, number: int | None) -> Dim:
    if number is None:
        return size
    return min(number, size.size) if isinstance(size, Bounded) else number


def _copy(
    op: ir.Operation, known: list[Dims | None], trial: Mapping[_Unknown, int]
) -> ir.Operation:
    """Clones `op` at the insertion point, with the trial's values in place of the unknowns."""

    def type_of(i: int, value: Value) -> ir.Type:
        type: ir.Type = value.type
        if not is_dynamic(type):
            return type
        if (dims := known[i]) is None:
            rank = trial.get((i, None))
            return type if rank is None else tensor_type([2] * (rank % _RANKS), element_type(value))
        sizes = [_trial_size(size, trial.get((i, axis))) for axis, size in enumerate(dims)]
        return tensor_type(sizes, element_type(value))

    operands: list[Value] = []
    for i, value in enumerate(op.operands):
        if constant_integers(value) is not None and (source := defining_op(value)):
            operands.append(source.clone(ip=ir.InsertionPoint.current).result)
        elif (i, None) in trial and known[i] is not None:
            element = value.type.element_type
            elements = np.full(value.type.shape, trial[i, None]).astype(element_info(element).dtype)
            operands.append(constant(elements, element))
        else:
            operands.append(
                ir.Operation.create(
                    "builtin.unrealized_conversion_cast", [type_of(i, value)]
                ).result
            )
    copy = op.clone(ip=ir.InsertionPoint.current).operation
    for i, operand in enumerate(operands):
        copy.operands[i] = operand
    for i, result in enumerate(copy.results, len(operands)):
        result.set_type(type_of(i, result))
    return copy
