"""What other producers write beside StableHLO, or in its place."""

from __future__ import annotations

from collections.abc import Container, Sequence

from stablehlo_ext._bindings import ir
from stablehlo_ext.core.operations import blocks, find_ops, terminator
from stablehlo_ext.ops.symbols import signature_of
from stablehlo_ext.rewrites.arith import ARITH
from stablehlo_ext.rewrites.driver import Rewrites, change_types, rewrite
from stablehlo_ext.rewrites.entry import functions_of
from stablehlo_ext.rewrites.mhlo import convert_mhlo, mhlo_ops
from stablehlo_ext.rewrites.shape_ops import SHAPE_OPS
from stablehlo_ext.types.dims import tensor_type

_CAST = "builtin.unrealized_conversion_cast"
_RULES: Rewrites = {**ARITH, **SHAPE_OPS, _CAST: lambda op: [op.operands[0]]}
_NATIVE = ("stablehlo.", "func.", "builtin.module", "chlo.", "sdy.", "interpreter.")
_SHAPE_TYPES = {
    "index": "tensor<i64>",
    "!shape.size": "tensor<i64>",
    "!shape.shape": "tensor<?xi64>",
    "!shape.witness": "tensor<i1>",
}


def convert_to_stablehlo(
    module: ir.Module, keep: Container[str] = ()
) -> tuple[bool, list[ir.Operation]]:
    """Converts what it can. Gives whether there was anything, and the ops that have no rule.

    Numbers become tensors everywhere or nowhere, so one such op leaves them all in place.
    """
    foreign = _foreign_ops(module)
    if was_changed := bool(mhlo_ops(foreign)):
        convert_mhlo(module)
        foreign = _foreign_ops(module)
    functions = functions_of(module)
    for last in [terminator(block) for function in functions for block in blocks(function)]:
        if last.name == "stablehlo.return":
            place, was_changed = ir.InsertionPoint(last), True
            ir.Operation.create("func.return", [], list(last.operands), loc=last.location, ip=place)
            last.erase()
    if left := [op for op in foreign if op.name in keep or not _has_rule(op)]:
        return was_changed, sorted(left, key=lambda op: op.name.endswith("yield"))  # Parents first.
    if foreign or any(_as_tensor(t) != t for f in functions for t in signature_of(f).inputs):
        change_types(find_ops(module.operation), _as_tensor)
        rewrite(module, _RULES)
        return True, []
    return was_changed, []


def _foreign_ops(module: ir.Module) -> Sequence[ir.Operation]:
    return [op for op in find_ops(module.operation) if not op.name.startswith(_NATIVE)]


def _has_rule(op: ir.Operation) -> bool:
    if op.name == _CAST:
        sides = [[_as_tensor(value.type) for value in side] for side in (op.operands, op.results)]
        return len(sides[0]) == 1 and sides[0] == sides[1]
    return op.name in _RULES or op.name == "shape.assuming_yield"


def _as_tensor(type: ir.Type) -> ir.Type:
    if isinstance(type, ir.RankedTensorType):
        is_index = isinstance(type.element_type, ir.IndexType)
        return (
            ir.RankedTensorType.get(type.shape, ir.IntegerType.get_signless(64))
            if is_index
            else type
        )
    if isinstance(type, (ir.IntegerType, ir.FloatType, ir.ComplexType)):
        return tensor_type([], type)
    spelled = None if isinstance(type, ir.TupleType) else _SHAPE_TYPES.get(str(type))
    return ir.Type.parse(spelled) if spelled else type
