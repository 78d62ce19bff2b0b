"""The pipeline that makes a module static: the passes around XLA's refiner."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from stablehlo_ext._bindings import ir
from stablehlo_ext.consumers.iree.undo import DROP_IREE_WORKAROUNDS
from stablehlo_ext.core.diagnostics import error_at, raise_on_errors, with_source
from stablehlo_ext.core.operations import (
    CUSTOM_CALL,
    blocks,
    find_ops,
    key_of,
    target_of,
    terminator,
)
from stablehlo_ext.core.rollback import erase_unused
from stablehlo_ext.declarations.call import has_decomposition
from stablehlo_ext.declarations.registry import Kernels
from stablehlo_ext.declarations.verifier import describe
from stablehlo_ext.ops.custom_call import custom_call
from stablehlo_ext.ops.shape_operands import cast, constant
from stablehlo_ext.ops.symbols import is_public, set_signature, symbol_of
from stablehlo_ext.passes.base import ModulePass, PassOptions, run_passes, run_together
from stablehlo_ext.passes.branches import FOLD_BRANCHES
from stablehlo_ext.passes.decompose.chlo import DECOMPOSE_CHLO
from stablehlo_ext.passes.decompose.custom_calls import DECOMPOSE_DECLARED_CALLS
from stablehlo_ext.passes.decompose.top_k import DECOMPOSE_TOP_K
from stablehlo_ext.passes.decompose.wrapped_chlo import UNWRAP_CHLO
from stablehlo_ext.passes.editing import remove_attributes
from stablehlo_ext.passes.entry_function import entry_function, functions_of, rename
from stablehlo_ext.passes.refine.declared_shapes import INFER_DECLARED_SHAPES
from stablehlo_ext.passes.refine.prepare import (
    BOOLEAN_SUMS_TO_OR,
    DECOMPOSE_SET_DIMENSION_SIZE,
    PREPARE_FOR_REFINER,
    PSEUDO_OPS,
    STRIP_BOUNDS,
)
from stablehlo_ext.passes.refine.size_arguments import fix_arguments
from stablehlo_ext.passes.refine.static_chlo import LEGALIZE_STATIC_CHLO, WRAP_CHLO
from stablehlo_ext.passes.shape_assertions import SHAPE_ASSERTION
from stablehlo_ext.passes.sharding.annotations import DROP_SHARDING_HINTS
from stablehlo_ext.passes.sharding.one_device import FOLD_COLLECTIVES
from stablehlo_ext.passes.sharding.shard_map import MARKERS, UNROLL_SHARD_MAPS
from stablehlo_ext.passes.tuples import FOLD_TUPLES
from stablehlo_ext.passes.upstream import run_mlir_passes
from stablehlo_ext.refiner.run import refine, refine_in_part
from stablehlo_ext.transforms.verify import diagnose_calls
from stablehlo_ext.types.dims import is_dynamic

_STATIC_DIALECTS = ("stablehlo.", "func.", "builtin.module")

# These share one lookup.
BEFORE_REFINING = (
    DROP_IREE_WORKAROUNDS,
    DROP_SHARDING_HINTS,
    FOLD_COLLECTIVES,
    FOLD_TUPLES,
    UNWRAP_CHLO,
    DECOMPOSE_SET_DIMENSION_SIZE,
    PREPARE_FOR_REFINER,
)


def make_static(
    module: ir.Module, types: Sequence[ir.Type], sizes: Mapping[int, Any], options: PassOptions
) -> ir.Module:
    """Returns a static module whose one public function takes `types`. It discards `module`.

    `sizes` has the value, or None, of each argument that sizes depend on. If some of `types` are
    dynamic, the result is as static as they allow.
    """
    [main] = filter(is_public, functions_of(module))
    name, missing = symbol_of(main), [i for i, value in sizes.items() if value is None]
    rename(module, main, "main")  # The refiner starts nowhere else.
    fix_arguments(main, {i: np.asarray(v) for i, v in sizes.items() if i not in missing})
    hint = ""
    if missing:
        hint = (
            f". Sizes depend on the value of argument {missing[0]}: pass that in place of its type"
        )
    # A pseudo-op means what XLA says, unless its declaration has a decomposition of its own.
    kernels = {
        target: cls
        for target, cls in options.kernels.items()
        if target not in PSEUDO_OPS or has_decomposition(cls)
    }
    options = dataclasses.replace(options, kernels=kernels)
    module = _refine(module, types, options, hint)
    # Where the library would remove a call here, the user's decomposition does so in its place.
    overriding = {t: cls for t, cls in kernels.items() if f"@{t}" in removed_calls(module)}
    while overriding and DECOMPOSE_DECLARED_CALLS.run(module, PassOptions(overriding)):
        module = _refine(module, types, options, hint)
    _leave_only_stablehlo(module, options, is_static=not any(map(is_dynamic, types)))
    rename(module, entry_function(module), name)
    return module


def removed_calls(module: ir.Module) -> set[str]:
    """The `@target` of each call that the library's own passes remove in `specialize`."""
    tables = [step.table(module, PassOptions()) for step in (*BEFORE_REFINING, DECOMPOSE_TOP_K)]
    return {key for table in tables for key in table if key.startswith("@")} | set(MARKERS)


def _refine(
    module: ir.Module, types: Sequence[ir.Type], options: PassOptions, hint: str
) -> ir.Module:
    run_passes(module, [UNROLL_SHARD_MAPS, INFER_DECLARED_SHAPES], options)
    run_together(module, BEFORE_REFINING, options)
    run_passes(module, [STRIP_BOUNDS, BOOLEAN_SUMS_TO_OR], options)
    run_mlir_passes(module, "symbol-dce")
    _set_argument_types(entry_function(module), types)
    is_partial = any(map(is_dynamic, types))
    function = _refine_in_part if is_partial else functools.partial(_refine_shapes, hint=hint)
    module = run_passes(module, [dataclasses.replace(REFINE_SHAPES, function=function)], options)
    FOLD_BRANCHES.run(module, options)
    _check_calls(find_ops(module.operation, {CUSTOM_CALL}), options.kernels.values())
    return module


def _refine_shapes(module: ir.Module, options: PassOptions, hint: str = "") -> ir.Module:
    static, unrefined = refine(module, options.is_exempt)
    reject_first(unrefined, "its shape does not follow from the argument types", hint)
    return static


def _refine_in_part(module: ir.Module, options: PassOptions) -> ir.Module:
    return refine_in_part(module, options.is_exempt)


REFINE_SHAPES = ModulePass(
    "refine-shapes", "Infers every shape from the argument types of `@main`.", _refine_shapes
)


def _set_argument_types(main: ir.Operation, types: Sequence[ir.Type]) -> None:
    """Does what `stablehlo-refine-arguments` does, whose option cannot hold a type with a comma."""
    block = blocks(main)[0]
    with main.location, ir.InsertionPoint.at_block_begin(block):
        for argument, type in zip(block.arguments, types, strict=True):
            old = argument.type
            argument.set_type(type)
            if old != type and is_dynamic(type):
                widened = cast(argument, old)  # It keeps the users valid until they are refined.
                argument.replace_all_uses_except(widened, ir.OpResult(widened).owner.operation)
            elif old != type and getattr(old, "encoding", None) is None:
                # A call keeps the users valid. The refiner removes it, unless there is an encoding.
                wrapper = custom_call(
                    "stablehlo.shape_refinement_operand_wrapper",
                    result_types=[old],
                    operands=[argument],
                    result_shapes=[constant(np.array(ir.ShapedType(type).shape, np.int64), None)],
                )
                argument.replace_all_uses_except(wrapper.results[0], wrapper.operation)
    returned = [value.type for value in terminator(blocks(main)[-1]).operands]
    set_signature(main, list(types), returned)


def _leave_only_stablehlo(module: ir.Module, options: PassOptions, *, is_static: bool) -> None:
    if is_static:
        remove_attributes(module.operation, ["jax.uses_shape_polymorphism"])
    WRAP_CHLO.run(module, options)

    def is_legal(op: ir.Operation) -> bool:
        return not op.name.startswith("chlo.") and options.is_legal(op)

    DECOMPOSE_TOP_K.run(module, dataclasses.replace(options, is_legal=is_legal))
    if not is_static:
        DECOMPOSE_CHLO.run(module, dataclasses.replace(options, is_legal=is_legal))
    if FOLD_TUPLES.run(module, options):
        erase_unused(module.operation)
    run_mlir_passes(module, "symbol-dce")
    if is_static and _leftovers(module):
        LEGALIZE_STATIC_CHLO.run(module, options)
        reject_first(_leftovers(module), "it has no form in StableHLO")


def _is_pseudo_op(op: ir.Operation) -> bool:
    return op.name == CUSTOM_CALL and target_of(op) in PSEUDO_OPS


def _leftovers(module: ir.Module) -> list[ir.Operation]:
    ops = find_ops(module.operation)
    return [op for op in ops if not op.name.startswith(_STATIC_DIALECTS) or _is_pseudo_op(op)]


def _check_calls(calls: Sequence[ir.Operation], kernels: Kernels = ()) -> None:
    """Verifies calls again: with their sizes known, they may break constraints that held before."""
    if calls:
        raise_on_errors(with_source(diagnose_calls(calls, kernels=kernels), calls[0]))


def reject_first(ops: Sequence[ir.Operation], cause: str, hint: str = "") -> None:
    """Raises the error that the first of `ops`, if there is one, cannot be specialized."""
    for op in ops[:1]:
        if _is_pseudo_op(op):
            _check_calls([op])
            cause = "its sizes do not follow from the argument types"
        elif key_of(op) == SHAPE_ASSERTION:
            cause = "whether it holds does not follow from the argument types"
        signature = f"{describe(list(op.operands))} -> {describe(list(op.results))}"
        name = key_of(op).lstrip("@")
        raise error_at(op, "specialize", f"cannot specialize {name} {signature}: {cause}{hint}")
