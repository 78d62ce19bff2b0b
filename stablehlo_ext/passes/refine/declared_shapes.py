"""Shape operands for declared calls, from which the refiner learns their result shapes."""

from __future__ import annotations

import functools

from stablehlo_ext._bindings import Value, ir
from stablehlo_ext.attributes.literals import make_dense
from stablehlo_ext.attributes.values import attributes_of, index_vector
from stablehlo_ext.core.operations import CUSTOM_CALL
from stablehlo_ext.declarations.call import DeclaredCall, has_decomposition
from stablehlo_ext.declarations.decomposition import emit_shape_operands
from stablehlo_ext.ops.shape_operands import SHAPE_INDICES
from stablehlo_ext.passes.base import Level, PassOptions, RewritePass
from stablehlo_ext.passes.decompose.custom_calls import decompose_call, verified_call
from stablehlo_ext.passes.driver import Rewrites
from stablehlo_ext.types.dims import is_dynamic


def _with_shapes(cls: type[DeclaredCall], op: ir.Operation) -> list[Value] | None:
    """Adds shape operands to a dynamic call. If its patterns give none, decomposes it instead."""
    if SHAPE_INDICES in op.attributes or not any(map(is_dynamic, op.results.types)):
        return None
    if (shapes := emit_shape_operands(verified_call(cls, op))) is None:
        return decompose_call(cls, op) if has_decomposition(cls) else None
    attributes, count = attributes_of(op), len(op.operands)
    attributes[SHAPE_INDICES] = make_dense(
        [count + i for i in range(len(shapes))], "int64", op.context
    )
    if "operand_layouts" in attributes:
        added = [index_vector([0], op.context)] * len(shapes)
        attributes["operand_layouts"] = ir.ArrayAttr.get([*attributes["operand_layouts"], *added])
    return list(
        ir.Operation.create(
            CUSTOM_CALL, op.results.types, [*op.operands, *shapes], attributes
        ).results
    )


def _rewrites(module: ir.Module, options: PassOptions) -> Rewrites:
    return {
        f"@{target}": functools.partial(_with_shapes, cls)
        for target, cls in options.kernels.items()
    }


INFER_DECLARED_SHAPES = RewritePass(
    "infer-declared-shapes",
    "Gives shape operands to the dynamic calls that the user has declared.",
    _rewrites,
    Level.USER_DECLARATION,
    is_recursive=True,
)
