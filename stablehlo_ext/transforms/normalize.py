"""Respelling valid IR in the one way that XLA's refiner takes."""

from __future__ import annotations

from collections.abc import Iterable

from stablehlo_ext._bindings import Value, ir
from stablehlo_ext.core.diagnostics import mlir_diagnostics, raise_on_errors
from stablehlo_ext.core.operations import blocks
from stablehlo_ext.dynamic import (
    DYNAMIC_OPS,
    DynamicApproxTopKOpAdaptor,
    DynamicReduceWindowOpAdaptor,
    DynamicRngBitGeneratorOpAdaptor,
)
from stablehlo_ext.dynamic.draft import Draft
from stablehlo_ext.ops.adaptor import CustomCallAdaptor, target_of
from stablehlo_ext.ops.custom_call import custom_call
from stablehlo_ext.ops.pseudo_op import ANNOTATIONS
from stablehlo_ext.ops.symbols import set_signature, signature_of
from stablehlo_ext.ops.tuples import untuple
from stablehlo_ext.transforms.expand import SHAPE_ASSERTION
from stablehlo_ext.transforms.rewriting import (
    before,
    cast,
    remove_attributes,
    replace,
    with_element,
)
from stablehlo_ext.types.dims import bounds_of, element_type, is_dynamic, shape

PSEUDO_OPS = {cls.target: cls for cls in DYNAMIC_OPS}
# CHLO ops that older exports hold as custom calls.
WRAPPED_OPS = [f"mhlo.{name}" for name in "acos acosh asin asinh atanh cosh erf sinh tan".split()]
REFINED_TARGETS = frozenset({*PSEUDO_OPS, *WRAPPED_OPS, SHAPE_ASSERTION})


def strip_bounds(ops: Iterable[ir.Operation]) -> None:
    """Takes the bounds off every type. The refiner cannot make a bounded size static."""
    unbounded: dict[ir.Type, ir.Type | None] = {}

    def strip(value: Value) -> None:
        type = value.type
        if type not in unbounded:
            plain = _unbounded(type)
            unbounded[type] = None if plain == type else plain
        if (changed := unbounded[type]) is not None:
            value.set_type(changed)

    for op in ops:
        for result in op.results:
            strip(result)
        if len(op.regions):
            for argument in (argument for block in blocks(op) for argument in block.arguments):
                strip(argument)
            if op.name == "func.func":
                signature = signature_of(op)
                sides = (
                    [_unbounded(t) for t in side] for side in (signature.inputs, signature.results)
                )
                set_signature(op, *sides)


def _unbounded(type: ir.Type) -> ir.Type:
    if isinstance(type, ir.TupleType):
        return ir.TupleType.get_tuple([_unbounded(element) for element in untuple(type)])
    if isinstance(type, ir.RankedTensorType) and bounds_of(type.encoding) is not None:
        return ir.RankedTensorType.get(type.shape, type.element_type)
    return type


def normalize_call(op: ir.Operation) -> None:
    """Respells a call to one of `REFINED_TARGETS`, with no annotations or spelled-out defaults."""
    target = target_of(op)
    if target == SHAPE_ASSERTION:
        remove_attributes(op, [*ANNOTATIONS, "called_computations", "output_operand_aliases"])
    elif target in WRAPPED_OPS:
        name = target.replace("mhlo.", "chlo.")
        with before(op):
            unwrapped = ir.Operation.create(name, op.results.types, list(op.operands))
        raise_on_errors(mlir_diagnostics(unwrapped))
        replace(op, list(unwrapped.results))
    else:
        with before(op) as draft:
            results = _rebuild(PSEUDO_OPS[target](op), draft)
        replace(op, results)


def normalize_composite(op: ir.Operation) -> None:
    """Turns a dynamic composite into a call. The refiner knows only the composites of CHLO."""
    is_chlo = ir.StringAttr(op.attributes["name"]).value.startswith("chlo.")
    if not is_chlo and any(is_dynamic(value.type) for value in (*op.operands, *op.results)):
        callee = {"callee": op.attributes["decomposition"]}
        with before(op):
            call = ir.Operation.create("func.call", op.results.types, list(op.operands), callee)
        replace(op, list(call.results))


def _rebuild(call: CustomCallAdaptor, draft: Draft) -> list[Value]:
    operands, attributes = call.operands, call.operation.attributes
    size_count, shapes = 1, None
    if isinstance(call, DynamicReduceWindowOpAdaptor):
        # The refiner refuses a body that is wider than the inputs, so these are widened first.
        size_count, elements = 5, [element_type(result) for result in call.results]
        for i, element in enumerate(elements * 2):
            operands[i] = cast(operands[i], with_element(operands[i], element))
    for i in range(-size_count, 0):
        # It reads an unsigned size as signed.
        if ir.IntegerType(element_type(operands[i])).is_unsigned:
            operands[i] = cast(
                operands[i], with_element(operands[i], ir.IntegerType.get_signless(64))
            )
    kept = []
    if isinstance(call, DynamicRngBitGeneratorOpAdaptor):
        kept = ["rng_algorithm"]
    if isinstance(call, DynamicApproxTopKOpAdaptor):
        kept = ["mhlo.backend_config"]
        shapes = call.result_shapes or _approx_shapes(call, operands[-1], draft)
    rebuilt = custom_call(
        call.call_target_name,
        result_types=call.result_types,
        operands=operands,
        called_computations=call.called_computations,
        result_shapes=shapes,
        extra_attributes={name: attributes[name] for name in kept},
    )
    return list(rebuilt.results)


def _approx_shapes(call: DynamicApproxTopKOpAdaptor, k: Value, draft: Draft) -> list[Value]:
    """The refiner has no rule for this op, and learns its shapes only from shape operands."""
    first, axis = call.inputs[0], call.reduction_dim
    sizes = draft.dimension_sizes(first, shape(first))
    declared = [size for v in call.outputs if isinstance(size := shape(v)[axis], int)]
    if declared or call.aggregate_to_topk:
        sizes[axis] = declared[0] if declared else k
    return [draft.sizes(sizes, "k")[0]] * len(call.outputs)
