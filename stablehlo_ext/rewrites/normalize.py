"""Respelling valid IR in the one way that XLA's refiner takes."""

from __future__ import annotations

import functools
from collections.abc import Iterable

from stablehlo_ext._bindings import Value, defining_op, ir
from stablehlo_ext.attributes.literals import constant_size
from stablehlo_ext.core.diagnostics import mlir_diagnostics, raise_on_errors
from stablehlo_ext.core.operations import blocks, target_of, terminator
from stablehlo_ext.dynamic import DYNAMIC_OPS
from stablehlo_ext.dynamic.approx_top_k import DynamicApproxTopKOpAdaptor, output_shapes
from stablehlo_ext.dynamic.reduce_window import DynamicReduceWindowOpAdaptor
from stablehlo_ext.ops.arrays import entries, window
from stablehlo_ext.ops.custom_call import custom_call
from stablehlo_ext.ops.pseudo_op import ANNOTATIONS
from stablehlo_ext.ops.sizes import cast
from stablehlo_ext.ops.tensor import Tensor
from stablehlo_ext.ops.tuples import untuple
from stablehlo_ext.rewrites.driver import (
    Rewrites,
    change_types,
    number,
    on_tensors,
    remove_attributes,
    respelled,
)
from stablehlo_ext.types.dims import bounds_of, element_type, is_dynamic, shape, with_element

SHAPE_ASSERTION = "@shape_assertion"
PSEUDO_OPS = {cls.target: cls for cls in DYNAMIC_OPS}
# CHLO ops that older exports, and HLO, hold as custom calls.
WRAPPED_OPS = [
    f"mhlo.{name}"
    for name in """acos acosh asin asinh atan atanh bessel_i1e cosh digamma erf erf_inv erfc lgamma
    next_after polygamma sinh tan zeta""".split()
]


def strip_bounds(ops: Iterable[ir.Operation]) -> None:
    """Takes the bounds off every type. The refiner cannot make a bounded size static."""
    change_types(ops, _unbounded)


def _unbounded(type: ir.Type) -> ir.Type:
    if isinstance(type, ir.TupleType) and "bounds<" in str(type):
        return ir.TupleType.get_tuple([_unbounded(element) for element in untuple(type)])
    if isinstance(type, ir.RankedTensorType) and bounds_of(type.encoding) is not None:
        return ir.RankedTensorType.get(type.shape, type.element_type)
    return type


def _plain_assertion(op: ir.Operation) -> None:
    remove_attributes(op, [*ANNOTATIONS, "called_computations", "output_operand_aliases"])


def _unwrap(op: ir.Operation) -> list[Value]:
    name = target_of(op).replace("mhlo.", "chlo.")
    unwrapped = ir.Operation.create(name, op.results.types, list(op.operands))
    raise_on_errors(mlir_diagnostics(unwrapped))
    return list(unwrapped.results)


def _dynamic_composite_to_call(op: ir.Operation) -> list[Value] | None:
    """The refiner knows only the composites of CHLO."""
    is_chlo = ir.StringAttr(op.attributes["name"]).value.startswith("chlo.")
    if is_chlo or not any(is_dynamic(value.type) for value in (*op.operands, *op.results)):
        return None
    return respelled(op, "func.call", callee=op.attributes["decomposition"])


def boolean_sums_to_or(ops: Iterable[ir.Operation]) -> None:
    """The refiner adds constant booleans modulo 2. Sums are too many to stage each for a rule."""
    is_boolean = functools.cache(lambda type: str(type.element_type) == "i1")
    for op in ops:
        if op.name == "stablehlo.add" and is_boolean(op.result.type):
            with op.location, ir.InsertionPoint(op):
                op.result.replace_all_uses_with(*respelled(op, "stablehlo.or"))
            op.erase()


def _boolean_clamp(op: ir.Operation, low: Tensor, x: Tensor, high: Tensor) -> list[Tensor] | None:
    """The refiner orders constant booleans as signed, with true below false."""
    return [(x | low) & high] if x.kind == "b" else None


def _cut(op: ir.Operation, x: Tensor, size: Tensor) -> list[Tensor]:
    """`set_dimension_size`, as a slice."""
    return [window(x, number(op, "dimension"), 0, entries(size.value)[0])]


def _rebuild(op: ir.Operation) -> list[Value]:
    """A pseudo-op with no annotations or spelled-out defaults."""
    call = PSEUDO_OPS[target_of(op)](op)
    operands, size_count, shapes = call.operands, 1, None
    if isinstance(call, DynamicReduceWindowOpAdaptor):
        # The refiner refuses a body that is wider than the inputs, so these are widened first.
        size_count, elements = 5, [element_type(result) for result in call.results]
        for i, element in enumerate(elements * 2):
            operands[i] = cast(operands[i], with_element(operands[i], element))
    for i in range(-size_count, 0):
        # It reads an unsigned size as signed.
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


def taken_branch(case: ir.Operation) -> list[Value] | None:
    """The branch that a constant index takes: the others may call another platform's kernels."""
    chooser = case.operands[0]
    if (source := defining_op(chooser)) is not None and source.name == "stablehlo.convert":
        chooser = source.operands[0]
    if (index := constant_size(chooser)) is None or abs(index) >= 2**31:
        return None
    branches = blocks(case)
    taken = branches[index if 0 <= index < len(branches) else -1]
    for op in list(taken.operations)[:-1]:
        ir.InsertionPoint.current.block.append(op)
    return list(terminator(taken).operands)


DROP_ASSERTIONS: Rewrites = {SHAPE_ASSERTION: lambda op: None if len(op.results) else []}
UNWRAP: Rewrites = {f"@{target}": _unwrap for target in WRAPPED_OPS}
SET_SIZE: Rewrites = {"stablehlo.set_dimension_size": on_tensors(_cut)}
FOR_THE_REFINER: Rewrites = {
    SHAPE_ASSERTION: _plain_assertion,
    "stablehlo.composite": _dynamic_composite_to_call,
    "stablehlo.clamp": on_tensors(_boolean_clamp),
    **SET_SIZE,
    **UNWRAP,
    **{f"@{target}": _rebuild for target in PSEUDO_OPS},
}
