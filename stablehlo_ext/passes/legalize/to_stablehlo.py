"""Converting the dialects that other exporters write beside StableHLO, or in its place."""

from __future__ import annotations

from collections.abc import Sequence

from stablehlo_ext._bindings import ir
from stablehlo_ext.core.operations import blocks, find_ops, terminator
from stablehlo_ext.ops.symbols import signature_of
from stablehlo_ext.passes.base import ModulePass, PassOptions
from stablehlo_ext.passes.driver import Rewrites, rewrite
from stablehlo_ext.passes.editing import change_types
from stablehlo_ext.passes.entry_function import functions_of
from stablehlo_ext.passes.legalize.arith import ARITH
from stablehlo_ext.passes.legalize.mhlo import convert_mhlo, mhlo_ops
from stablehlo_ext.passes.legalize.shape_ops import SHAPE_OPS
from stablehlo_ext.types.dims import tensor_type

_CAST = "builtin.unrealized_conversion_cast"
_REWRITES: Rewrites = {**ARITH, **SHAPE_OPS, _CAST: lambda op: [op.operands[0]]}
_NATIVE = ("stablehlo.", "func.", "builtin.module", "chlo.", "sdy.", "interpreter.")
# These only tell LLVM how to generate and link code.
_METADATA = ("llvm.module_flags", "llvm.linker_options", "llvm.named_metadata")
_SHAPE_TYPES = {
    "index": "tensor<i64>",
    "!shape.size": "tensor<i64>",
    "!shape.shape": "tensor<?xi64>",
    "!shape.witness": "tensor<i1>",
}


def _legalize(module: ir.Module, options: PassOptions) -> ir.Module | None:
    """Converts MHLO, and then the `arith`, `math`, `shape` and `tensor` ops.

    Scalar types are converted in the whole module at once. So if one op of those dialects is kept
    or has no rewrite, none of them is converted.
    """
    foreign = foreign_ops(module)
    if foreign and all(map(options.is_legal, foreign)):
        return None
    metadata = [op for op in foreign if op.name in _METADATA and not options.is_kept(op)]
    has_mhlo = bool(mhlo_ops(foreign))
    for op in metadata:
        op.erase()
    if has_mhlo:
        convert_mhlo(module)
    if is_changed := has_mhlo or bool(metadata):
        foreign = foreign_ops(module)
    functions = functions_of(module)
    for last in [terminator(block) for function in functions for block in blocks(function)]:
        if last.name == "stablehlo.return":
            ip, is_changed = ir.InsertionPoint(last), True
            ir.Operation.create("func.return", [], list(last.operands), loc=last.location, ip=ip)
            last.erase()
    has_scalars = any(_as_tensor(t) != t for f in functions for t in signature_of(f).inputs)
    if (foreign or has_scalars) and all(
        _has_rewrite(x) and not options.is_kept(x) for x in foreign
    ):
        change_types(find_ops(module.operation), _as_tensor)
        rewrite(module, _REWRITES)
        return module
    return module if is_changed else None


LEGALIZE_TO_STABLEHLO = ModulePass(
    "legalize-to-stablehlo",
    "Converts MHLO and the `arith`, `math`, `shape` and `tensor` dialects.",
    _legalize,
)


def unconvertible_ops(module: ir.Module) -> list[ir.Operation]:
    """The ops of other dialects that have no rewrite, with terminators last."""
    left = [op for op in foreign_ops(module) if not _has_rewrite(op)]
    return sorted(left, key=lambda op: op.name.endswith("yield"))


def foreign_ops(module: ir.Module) -> Sequence[ir.Operation]:
    return [op for op in find_ops(module.operation) if not op.name.startswith(_NATIVE)]


def _has_rewrite(op: ir.Operation) -> bool:
    if op.name == _CAST:
        sides = [[_as_tensor(value.type) for value in side] for side in (op.operands, op.results)]
        return len(sides[0]) == 1 and sides[0] == sides[1]
    return op.name in _REWRITES or op.name == "shape.assuming_yield"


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
    text = None if isinstance(type, ir.TupleType) else _SHAPE_TYPES.get(str(type))
    return ir.Type.parse(text) if text else type
