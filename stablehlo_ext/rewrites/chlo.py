"""CHLO, by StableHLO's own pass, at dynamic sizes too."""

from __future__ import annotations

from collections.abc import Sequence

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import func, ir
from stablehlo_ext.attributes.literals import named_attribute, to_numpy
from stablehlo_ext.core.operations import blocks, find_ops
from stablehlo_ext.ops.functions import inline
from stablehlo_ext.ops.replay import can_replay, replay
from stablehlo_ext.ops.symbols import set_signature
from stablehlo_ext.ops.tensor import Tensor, broadcast_shapes
from stablehlo_ext.rewrites.driver import Rewrites, on_tensors, remove_attributes, run_passes
from stablehlo_ext.types.dims import element_type, tensor_type

# Every other op works on each entry alone.
_ON_WHOLE_TENSORS = ("chlo.constant", "chlo.ragged_dot", "chlo.scan")


def _legalized(
    op: ir.Operation, inputs: Sequence[ir.Type], results: Sequence[ir.Type]
) -> ir.Module:
    """A module whose one function is `op` at other types, in StableHLO."""
    module = ir.Module.create()
    _, entry = _bindings.add_function("f", list(inputs), None, ir.InsertionPoint(module.body))
    with ir.InsertionPoint(entry):
        copy = op.clone().operation
        remove_attributes(copy, ["broadcast_dimensions"])
        for i, argument in enumerate(entry.arguments):
            copy.operands[i] = argument
        for result, type in zip(copy.results, results, strict=True):
            result.set_type(type)
        func.ReturnOp(list(copy.results))
    set_signature(entry.owner.operation, list(inputs), list(results))
    run_passes(module, "func.func(chlo-legalize-to-stablehlo)")
    if left := [
        x.name
        for x in find_ops(module.operation)
        if not x.name.startswith(("stablehlo.", "func.", "builtin."))
    ]:
        raise ValueError(f"StableHLO's pass leaves {left[0]} in its place")
    return module


def _elementwise(op: ir.Operation, *operands: Tensor) -> list[Tensor]:
    """At dynamic sizes the pass writes other dialects, so it gets single numbers."""
    if (axes := named_attribute(op, "broadcast_dimensions")) is not None:
        full = max((x.shape for x in operands), key=len)
        places = to_numpy(axes).tolist()
        operands = tuple(
            x
            if x.ndim == len(full)
            else x.broadcast_in_dim(
                [x.shape[places.index(i)] if i in places else 1 for i in range(len(full))], places
            )
            for x in operands
        )
    scalars = (
        [tensor_type([], element_type(v)) for v in side] for side in (op.operands, op.results)
    )
    module = _legalized(op, *scalars)
    shape = broadcast_shapes(*[x.shape for x in operands])
    body = blocks(module.body.operations[0])[0]
    if not can_replay(body):
        raise ValueError("it does not work on each entry alone")
    return [x.broadcast_to(shape) for x in replay(body, operands)]


def _whole(op: ir.Operation, *operands: Tensor) -> list[Tensor]:
    module = _legalized(op, [x.type for x in operands], list(op.results.types))
    return list(map(Tensor, inline(blocks(module.body.operations[0])[0], list(op.operands))))


def chlo_rules() -> Rewrites:
    names = set(_bindings.op_names("chlo")) - {"chlo.top_k"}
    return {
        name: on_tensors(_whole if name in _ON_WHOLE_TENSORS else _elementwise) for name in names
    }
