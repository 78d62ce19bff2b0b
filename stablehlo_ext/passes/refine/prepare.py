"""Rewriting valid IR into the forms that XLA's refiner handles correctly."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import Value, ir, stablehlo
from stablehlo_ext.attributes.literals import named_attribute
from stablehlo_ext.core.operations import find_ops, target_of
from stablehlo_ext.declarations.pseudo_op import ANNOTATIONS
from stablehlo_ext.dynamic import DYNAMIC_OPS
from stablehlo_ext.dynamic.approx_top_k import DynamicApproxTopKOpAdaptor, output_shapes
from stablehlo_ext.dynamic.reduce_window import DynamicReduceWindowOpAdaptor
from stablehlo_ext.ops.custom_call import custom_call
from stablehlo_ext.ops.shape_operands import cast
from stablehlo_ext.passes.base import ModulePass, PassOptions, RewritePass
from stablehlo_ext.passes.decompose.composites import composite_to_call
from stablehlo_ext.passes.decompose.deprecated import DEPRECATED
from stablehlo_ext.passes.driver import COMPOSITE, name_of
from stablehlo_ext.passes.editing import change_types, int_attr, recreate_as, remove_attributes
from stablehlo_ext.passes.refine.size_arguments import size_positions
from stablehlo_ext.passes.shape_assertions import SHAPE_ASSERTION
from stablehlo_ext.passes.tensor_rewrites import is_dynamic_op, on_tensors
from stablehlo_ext.tensor.indexing import elements_of, slice_in_dim
from stablehlo_ext.tensor.tensor import Tensor
from stablehlo_ext.types.avals import untuple
from stablehlo_ext.types.dims import bounds_of, element_type, is_dynamic, shape, with_element

PSEUDO_OPS = {cls.target: cls for cls in DYNAMIC_OPS}


def _strip_bounds(module: ir.Module, options: PassOptions) -> ir.Module:
    change_types(find_ops(module.operation), _unbounded)
    return module


def _unbounded(type: ir.Type) -> ir.Type:
    if isinstance(type, ir.TupleType) and "bounds<" in str(type):
        return ir.TupleType.get_tuple([_unbounded(element) for element in untuple(type)])
    if isinstance(type, ir.RankedTensorType) and bounds_of(type.encoding) is not None:
        return ir.RankedTensorType.get(type.shape, type.element_type)
    return type


def _strip_assertion(op: ir.Operation) -> None:
    remove_attributes(op, [*ANNOTATIONS, "called_computations", "output_operand_aliases"])


def _dynamic_composite_to_call(op: ir.Operation) -> list[Value] | None:
    """Makes a call of a dynamic composite. The refiner handles only the composites of CHLO."""
    is_chlo = name_of(op).startswith("chlo.")
    return composite_to_call(op) if is_dynamic_op(op) and not is_chlo else None


def _dynamic_deprecated(op: ir.Operation) -> Sequence[Value] | None:
    """Rewrites a dynamic op for which the refiner has no shape rule."""
    return DEPRECATED[op.name](op) if is_dynamic(op.result.type) else None


def _boolean_sums_to_or(module: ir.Module, options: PassOptions) -> ir.Module:
    """This is no rewrite, because a transaction for each of a model's sums would be slow."""
    is_boolean = functools.cache(lambda type: str(type.element_type) == "i1")
    for op in find_ops(module.operation, {"stablehlo.add"}):
        if is_boolean(op.result.type):
            with op.location, ir.InsertionPoint(op):
                op.result.replace_all_uses_with(*recreate_as(op, "stablehlo.or"))
            op.erase()
    return module


def _boolean_clamp(op: ir.Operation, low: Tensor, x: Tensor, high: Tensor) -> list[Tensor] | None:
    """Rewrites a clamp of booleans, which the refiner folds as if true were below false."""
    return [(x | low) & high] if x.kind == "b" else None


def _mark_signed(compare: ir.Operation) -> None:
    """Before jaxlib 0.10, the refiner folds a comparison with no `compare_type` as unsigned."""
    element = element_type(compare.operands[0])
    is_signed = (
        isinstance(element, ir.IntegerType) and element.width > 1 and not element.is_unsigned
    )
    if is_signed and "SIGNED" not in str(named_attribute(compare, "compare_type")):
        compare.attributes["compare_type"] = stablehlo.ComparisonTypeAttr.get("SIGNED")


def _set_dimension_size(op: ir.Operation, x: Tensor, size: Tensor) -> list[Tensor]:
    return [slice_in_dim(x, int_attr(op, "dimension"), 0, elements_of(size.value)[0])]


def _rebuild(op: ir.Operation) -> list[Value]:
    """Rebuilds a pseudo-op without the annotations and defaults that stop the refiner."""
    call = PSEUDO_OPS[target_of(op)](op)
    operands, shapes = call.operands, None
    if isinstance(call, DynamicReduceWindowOpAdaptor):
        # The refiner refuses a body that is wider than the inputs, so these are widened first.
        elements = [element_type(result) for result in call.results]
        for i, element in enumerate(elements * 2):
            operands[i] = cast(operands[i], with_element(operands[i], element))
    for i in size_positions(type(call), len(operands)):
        # The refiner reads an unsigned size as signed.
        if ir.IntegerType(element_type(operands[i])).is_unsigned:
            i64 = ir.IntegerType.get_signless(64)
            operands[i] = cast(operands[i], with_element(operands[i], i64))
    if isinstance(call, DynamicApproxTopKOpAdaptor):
        axis, k = call.reduction_dim, operands[-1] if call.aggregate_to_topk else None
        declared = [size for v in call.outputs if isinstance(size := shape(v)[axis], int)]
        shapes = call.result_shapes or output_shapes(call.inputs, axis, [*declared, k][0])
    kept = {*call.allowed_attributes} - {"is_stable"}
    rebuilt = custom_call(
        call.call_target_name,
        result_types=call.result_types,
        operands=operands,
        called_computations=call.called_computations,
        result_shapes=shapes,
        extra_attributes={name: op.attributes[name] for name in kept},
    )
    return list(rebuilt.results)


DECOMPOSE_SET_DIMENSION_SIZE = RewritePass(
    "decompose-set-dimension-size",
    "Rewrites `set_dimension_size` as a slice.",
    {"stablehlo.set_dimension_size": on_tensors(_set_dimension_size)},
)
PREPARE_FOR_REFINER = RewritePass(
    "prepare-for-refiner",
    "Rewrites the ops that XLA's refiner skips or folds wrongly.",
    {
        SHAPE_ASSERTION: _strip_assertion,
        COMPOSITE: _dynamic_composite_to_call,
        "stablehlo.clamp": on_tensors(_boolean_clamp),
        **({"stablehlo.compare": _mark_signed} if _bindings.jaxlib_is_before("0.10") else {}),
        "stablehlo.einsum": _dynamic_deprecated,
        "stablehlo.torch_index_select": _dynamic_deprecated,
        "stablehlo.unary_einsum": _dynamic_deprecated,
        **{f"@{target}": _rebuild for target in PSEUDO_OPS},
    },
)
STRIP_BOUNDS = ModulePass(
    "strip-bounds",
    "Removes the bounds from all types, as the refiner cannot fix a bounded size.",
    _strip_bounds,
)
BOOLEAN_SUMS_TO_OR = ModulePass(
    "boolean-sums-to-or",
    "Rewrites each `add` of booleans as `or`, as the refiner folds it modulo 2.",
    _boolean_sums_to_or,
)
