"""The consumer for Core ML. It is no engine, because only Apple's systems can run a model."""

from __future__ import annotations

from collections.abc import Sequence

from stablehlo_ext._bindings import defining_op, ir
from stablehlo_ext.consumers.consumer import Consumer, Unsupported
from stablehlo_ext.consumers.coreml.integers import COREML_INTEGERS, needs_wrapping
from stablehlo_ext.consumers.coreml.loops import COREML_LOOPS
from stablehlo_ext.consumers.coreml.supported import MAX_RANK, SUPPORTED, TYPES, rank_of
from stablehlo_ext.consumers.coreml.workarounds import COREML_WORKAROUNDS
from stablehlo_ext.consumers.quantization import LOWER_QUANTIZATION
from stablehlo_ext.core.operations import defined_values, find_ops
from stablehlo_ext.core.rollback import erase_unused
from stablehlo_ext.passes.base import ModulePass, PassOptions
from stablehlo_ext.passes.constants import CONSTANT, read_resource
from stablehlo_ext.passes.upstream import run_mlir_passes
from stablehlo_ext.types.dims import is_dynamic

_RESHAPE = "stablehlo.reshape"


def _simplify(module: ir.Module, options: PassOptions) -> ir.Module:
    """The converter's time is quadratic in the number of ops."""
    for op in find_ops(module.operation, {_RESHAPE}):
        if (source := defining_op(op.operands[0])) is not None and source.name == _RESHAPE:
            op.operands[0] = source.operands[0]
    erase_unused(module.operation)
    run_mlir_passes(module, "cse,symbol-dce")
    for op in find_ops(module.operation, {CONSTANT}):
        read_resource(op)
    return module


COREML_SIMPLIFY = ModulePass(
    "coreml-simplify", "Merges equal ops and chains of reshapes, and erases dead code.", _simplify
)


class CoreML(Consumer):
    """What stablehlo-coreml and then coremltools can convert, for iOS 18 and in f32."""

    _lowerings = (COREML_INTEGERS,)
    _passes = (LOWER_QUANTIZATION, COREML_WORKAROUNDS, COREML_SIMPLIFY, COREML_LOOPS)

    def _may_emulate(self, op: ir.Operation) -> bool:
        return not needs_wrapping(op)

    def _find_unsupported(self, ops: Sequence[ir.Operation]) -> list[Unsupported]:
        if dynamic := [op for op in ops if any(is_dynamic(x.type) for x in defined_values(op))]:
            return [Unsupported("dynamic shapes", dynamic, "specialize the module first")]
        wraps = (
            "it needs integers to wrap around, as random bits do, which Core ML does not promise"
        )
        groups = [
            found._replace(cause=wraps) if needs_wrapping(found.ops[0]) else found
            for found in super()._find_unsupported(ops)
        ]
        if deep := [op for op in ops if rank_of(op) > MAX_RANK]:
            groups.append(Unsupported(f"tensors of more than {MAX_RANK} dimensions", deep))
        return groups


COREML = CoreML("coreml", supported=SUPPORTED, types=TYPES)
