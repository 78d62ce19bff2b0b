"""Rewriting every kind of top-k into a sort and a slice, with shapes left dynamic."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from stablehlo_ext._bindings import Value, ir, stablehlo
from stablehlo_ext.attributes.values import from_attribute
from stablehlo_ext.core import arguments
from stablehlo_ext.core.context import entered, require_dialect
from stablehlo_ext.core.diagnostics import (
    Diagnostic,
    VerificationError,
    mlir_diagnostics,
    raise_on_errors,
)
from stablehlo_ext.core.files import copy_module
from stablehlo_ext.core.operations import CUSTOM_CALL, blocks, find_ops, terminator
from stablehlo_ext.dynamic import DynamicApproxTopKOpAdaptor, DynamicTopKOpAdaptor
from stablehlo_ext.dynamic.draft import Draft, Size, constant_size
from stablehlo_ext.ops.adaptor import CustomCallAdaptor, target_of, target_or_name
from stablehlo_ext.ops.kinds import BOOL, FLOAT, INTEGER, TensorOf
from stablehlo_ext.ops.symbols import CALLERS, Symbols, callee_names, symbol_of
from stablehlo_ext.transforms.rewriting import before, compare_in_total_order, replace, with_element
from stablehlo_ext.transforms.verify import verify
from stablehlo_ext.types.dims import at_most, common_shape, element_type, shape, tensor_type

SHAPE_ASSERTION = "shape_assertion"
EXPANDED_TARGETS = frozenset(
    {DynamicTopKOpAdaptor.target, DynamicApproxTopKOpAdaptor.target, "ApproxTopK", "mhlo.topk"}
)
TOP_K_OPS = frozenset({CUSTOM_CALL, "chlo.top_k", "stablehlo.composite"})
_SORTABLE = TensorOf(BOOL | INTEGER | FLOAT, min_rank=1)


def expand(module: ir.Module, *, drop_shape_assertions: bool = False) -> ir.Module:
    """A copy of `module` with exact and approximate top-k as ordinary ops, at any size.

    `dynamic_reduce_window` and `dynamic_rng_bit_generator` have no such form, and stay.
    `drop_shape_assertions` removes JAX's `@shape_assertion` calls, for compilers that lack them;
    the caller must then keep to the export's constraints.
    """
    drop = arguments.boolean(drop_shape_assertions, "drop_shape_assertions")
    require_dialect(arguments.instance(module, ir.Module, "module").context)
    verify(module)
    copy = copy_module(module)
    with entered(copy.context):
        expand_top_k(copy, find_ops(copy.operation, TOP_K_OPS))
        for call in find_ops(copy.operation, {CUSTOM_CALL}) if drop else ():
            if target_of(call) == SHAPE_ASSERTION and not len(call.results):
                call.erase()
    raise_on_errors(mlir_diagnostics(copy.operation))
    return copy


def expand_top_k(module: ir.Module, candidates: Sequence[ir.Operation]) -> None:
    """Expands those of `candidates` that are a top-k, and erases the functions only they used."""
    symbols = Symbols()
    callees: set[ir.Operation | None] = set()
    for op in candidates:
        name = _kind_of(op)
        if name in EXPANDED_TARGETS or name == "chlo.top_k":
            if op.name in CALLERS:
                callees.update(symbols.lookup(op, callee) for callee in callee_names(op))
            is_approximate = name in (DynamicApproxTopKOpAdaptor.target, "ApproxTopK")
            with before(op) as draft:
                values = _approximate(op, draft, symbols) if is_approximate else _exact(op, draft)
            replace(op, values)
    if callees:
        for call in find_ops(module.operation, CALLERS):
            callees.difference_update(symbols.lookup(call, name) for name in callee_names(call))
        for unused in [f for f in callees if f is not None and symbol_of(f) != "main"]:
            unused.erase()


def _kind_of(op: ir.Operation) -> str:
    if op.name == "stablehlo.composite":
        return ir.StringAttr(op.attributes["name"]).value
    return target_or_name(op)


def _malformed(op: ir.Operation, expectation: str, label: str = "attribute") -> VerificationError:
    message = f"{_kind_of(op)} ({label}): expects {expectation}"
    return VerificationError(diagnostics=[Diagnostic("error", label, message, op.location)])


def _setting(op: ir.Operation, key: str, default: int | None = None) -> int:
    """An integer or flag, from wherever this spelling of top-k keeps it."""
    attributes, value = op.attributes, default
    for holder in (
        "mhlo.attributes",
        "mhlo.backend_config",
        "backend_config",
        "composite_attributes",
    ):
        if holder in attributes and isinstance(found := attributes[holder], ir.DictAttr):
            value = from_attribute(found).get(key, value)
    if op.name == "chlo.top_k" and key in attributes:
        value = from_attribute(attributes[key])
    if not isinstance(value, (int, np.integer)):
        raise _malformed(op, f"an integer named {key}")
    return int(value)


def _exact(op: ir.Operation, draft: Draft) -> list[Value]:
    if len(op.results) != 2 or not len(op.operands) or not _SORTABLE.accepts(op.operands[0].type):
        raise _malformed(op, f"two results, and an operand that is a {_SORTABLE}")
    operand: Value = op.operands[0]
    is_dynamic = _kind_of(op) == DynamicTopKOpAdaptor.target
    k: Size = op.operands[1] if is_dynamic else _setting(op, "k")
    direction = stablehlo.ComparisonDirectionAttr.get("GT" if _setting(op, "largest", 1) else "LT")

    dims = shape(operand)
    axis, positions = len(dims) - 1, with_element(operand, ir.IntegerType.get_signless(32))
    if all(isinstance(size, int) for size in dims):
        iota = stablehlo.iota(positions, axis)
    else:
        sizes, _ = draft.sizes(draft.dimension_sizes(operand, dims), "operand")
        iota = stablehlo.dynamic_iota(positions, sizes, axis)

    def fill(region: ir.Region) -> None:
        scalars = [tensor_type([], element_type(v)) for v in (operand, operand, iota, iota)]
        block = region.blocks.append(*scalars)
        with ir.InsertionPoint(block):
            first, second = list(block.arguments)[:2]
            stablehlo.return_([compare_in_total_order(first, second, direction)])

    return _sort_and_slice(op, draft, [operand, iota], axis, k, fill)


def _approximate(op: ir.Operation, draft: Draft, symbols: Symbols) -> list[Value]:
    call, count = CustomCallAdaptor(op), len(op.results)
    operands, names, axis = call.operands, call.called_computations, _setting(op, "reduction_dim")
    is_dynamic = call.call_target_name == DynamicApproxTopKOpAdaptor.target
    comparator = symbols.lookup(op, names[0]) if len(names) == 1 else None
    if comparator is None or not count or len(operands) != 2 * count + is_dynamic:
        raise _malformed(op, "one comparator, N inputs, N initial values and N results")
    inputs, tensors = operands[:count], [*operands[:count], *call.results]
    if not all(_SORTABLE.accepts(v.type) and 0 <= axis < len(shape(v)) for v in tensors):
        raise _malformed(op, f"inputs and results that are a {_SORTABLE}, with a reduction_dim")

    def fill(region: ir.Region) -> None:
        copy = comparator.clone(ip=False)
        blocks(copy)[0].append_to(region)
        last = terminator(region.blocks[0])
        with before(last):
            stablehlo.return_(list(last.operands))
        last.erase()

    kept: Size
    if _setting(op, "aggregate_to_topk", 1):
        kept = operands[-1] if is_dynamic else _setting(op, "top_k")
    elif call.result_shapes:
        # The exact first entries are a valid approximation, however many are asked for.
        entry = stablehlo.slice(call.result_shapes[0], [axis], [axis + 1], [1])
        kept = stablehlo.reshape(tensor_type([], element_type(entry)), entry)
    else:
        kept = draft.dimension_sizes(inputs[0], shape(inputs[0]))[axis]
    return _sort_and_slice(op, draft, inputs, axis, kept, fill)


def _sort_and_slice(
    op: ir.Operation,
    draft: Draft,
    inputs: Sequence[Value],
    axis: int,
    k: Any,
    fill_comparator: Callable[[ir.Region], None],
) -> list[Value]:
    dims = common_shape(map(shape, inputs))
    declared = common_shape(shape(result) for result in op.results)
    if dims is None or declared is None or len(dims) != len(declared):
        raise _malformed(op, "inputs of one shape, and results of one shape of that rank")
    known = declared[axis] if isinstance(declared[axis], int) else None
    if known is None:
        known = k if isinstance(k, int) else constant_size(k)
    if isinstance(known, int):
        if known < 0 or not at_most(known, dims[axis]):
            raise _malformed(op, f"0 <= k <= {dims[axis]}, the reduced size, got k = {known}", "I3")
        k = known

    sort = stablehlo.SortOp([v.type for v in inputs], list(inputs), dimension=axis, is_stable=True)
    fill_comparator(sort.comparator)
    rank = len(dims)
    limits = draft.dimension_sizes(inputs[0], (*dims[:axis], 0, *dims[axis + 1 :]))
    limits[axis] = k
    is_static = all(isinstance(size, int) for value in inputs for size in shape(value))
    if is_static and isinstance(k, int):
        static_limits: Any = limits
        return [stablehlo.slice(v, [0] * rank, static_limits, [1] * rank) for v in sort.results]
    stop, _ = draft.sizes(limits, "k")
    start, step = (draft.constant([entry] * rank, element_type(stop)) for entry in (0, 1))
    return [
        stablehlo.real_dynamic_slice(result.type, value, start, stop, step)
        for result, value in zip(op.results, sort.results, strict=True)
    ]
