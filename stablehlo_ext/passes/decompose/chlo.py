"""CHLO, by StableHLO's own pass, at dynamic sizes too."""

from __future__ import annotations

from collections.abc import Sequence

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import func, ir
from stablehlo_ext.attributes.literals import named_attribute, to_numpy
from stablehlo_ext.core.dataflow import clone
from stablehlo_ext.core.operations import blocks, find_ops
from stablehlo_ext.ops.functions import inline_block
from stablehlo_ext.ops.symbols import set_signature
from stablehlo_ext.passes.base import PassOptions, RewritePass
from stablehlo_ext.passes.driver import Rewrites
from stablehlo_ext.passes.editing import remove_attributes
from stablehlo_ext.passes.tensor_rewrites import on_tensors
from stablehlo_ext.passes.upstream import run_mlir_passes
from stablehlo_ext.tensor.extents import broadcast_shapes
from stablehlo_ext.tensor.tensor import Tensor
from stablehlo_ext.tensor.vectorize import can_vectorize, vectorize
from stablehlo_ext.types.dims import element_type, tensor_type

# Every other CHLO op is elementwise.
_ON_WHOLE_TENSORS = ("chlo.constant", "chlo.ragged_dot", "chlo.scan")


def _legalized(
    op: ir.Operation, inputs: Sequence[ir.Type], results: Sequence[ir.Type]
) -> ir.Module:
    """Builds a module whose one function computes `op` at the given types, in StableHLO."""
    module = ir.Module.create()
    _, entry = _bindings.add_function("f", list(inputs), None, ir.InsertionPoint(module.body))
    with ir.InsertionPoint(entry):
        copy = clone(op, dict(zip(op.operands, entry.arguments, strict=True)))
        remove_attributes(copy, ["broadcast_dimensions"])
        for result, type in zip(copy.results, results, strict=True):
            result.set_type(type)
        func.ReturnOp(list(copy.results))
    set_signature(entry.owner.operation, list(inputs), list(results))
    run_mlir_passes(module, "func.func(chlo-legalize-to-stablehlo)")
    if left := [
        x.name
        for x in find_ops(module.operation)
        if not x.name.startswith(("stablehlo.", "func.", "builtin."))
    ]:
        raise ValueError(f"StableHLO's pass leaves {left[0]} in its place")
    return module


def _elementwise(op: ir.Operation, *operands: Tensor) -> list[Tensor]:
    """Legalizes `op` on scalars and vectorizes that: on dynamic tensors it gives `shape` ops."""
    if (axes := named_attribute(op, "broadcast_dimensions")) is not None:
        widest = max((x.shape for x in operands), key=len)
        dimensions = to_numpy(axes).tolist()
        operands = tuple(
            x
            if x.ndim == len(widest)
            else x.broadcast_in_dim(
                [
                    x.shape[dimensions.index(i)] if i in dimensions else 1
                    for i in range(len(widest))
                ],
                dimensions,
            )
            for x in operands
        )
    scalars = (
        [tensor_type([], element_type(v)) for v in side] for side in (op.operands, op.results)
    )
    module = _legalized(op, *scalars)
    shape = broadcast_shapes(*[x.shape for x in operands])
    body = blocks(module.body.operations[0])[0]
    if not can_vectorize(body):
        raise ValueError("it is not elementwise")
    return [x.broadcast_to(shape) for x in vectorize(body, operands)]


def _whole(op: ir.Operation, *operands: Tensor) -> list[Tensor]:
    module = _legalized(op, [x.type for x in operands], list(op.results.types))
    return list(map(Tensor, inline_block(blocks(module.body.operations[0])[0], list(op.operands))))


def _rewrites(module: ir.Module, options: PassOptions) -> Rewrites:
    names = set(_bindings.op_names("chlo")) - {"chlo.top_k"}
    return {
        name: on_tensors(_whole if name in _ON_WHOLE_TENSORS else _elementwise) for name in names
    }


DECOMPOSE_CHLO = RewritePass(
    "decompose-chlo",
    "Rewrites CHLO ops other than top-k as StableHLO, also at dynamic sizes.",
    _rewrites,
)
