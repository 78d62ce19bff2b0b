"""Running the shape refiner, and finding the cause when it fails."""

from __future__ import annotations

import re

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import Value, ir
from stablehlo_ext.attributes.literals import constant_size
from stablehlo_ext.core.bytecode import to_bytecode, with_heap_alignment
from stablehlo_ext.core.context import entered, make_ir_context, unknown_dialects_allowed
from stablehlo_ext.core.escaping import escape_controls
from stablehlo_ext.core.isolation import CrashError, run_isolated
from stablehlo_ext.core.lifetime import module_state
from stablehlo_ext.core.operations import (
    CUSTOM_CALL,
    blocks,
    copy_module,
    find_ops,
    key_of,
    target_of,
)
from stablehlo_ext.core.rollback import erase_unused
from stablehlo_ext.ops.adaptor import CustomCallAdaptor
from stablehlo_ext.passes import entry_function as entry
from stablehlo_ext.passes.base import PassOptions
from stablehlo_ext.passes.decompose.division import SAFE_DIVISION
from stablehlo_ext.passes.decompose.top_k import DECOMPOSE_TOP_K
from stablehlo_ext.passes.driver import Predicate, rewrite
from stablehlo_ext.passes.inlining import inline_calls
from stablehlo_ext.passes.shape_assertions import SHAPE_ASSERTION
from stablehlo_ext.passes.sharding import annotations as sharding
from stablehlo_ext.passes.upstream import run_mlir_passes
from stablehlo_ext.refiner.constant_folding import fold_sizes
from stablehlo_ext.refiner.partial_shapes import refine_partial_shapes
from stablehlo_ext.refiner.placeholders import Placeholders
from stablehlo_ext.refiner.protection import protect, unprotect
from stablehlo_ext.types.dims import is_dynamic

_UPSTREAM_REFINER = "symbol-dce,stablehlo-refine-shapes,func.func(stablehlo-canonicalize-dynamism)"
_DIVISIONS = ("stablehlo.divide", "stablehlo.remainder")
_DEFERRED = "stablehlo_ext.assertion"


def refine(module: ir.Module, is_protected: Predicate) -> tuple[ir.Module, list[ir.Operation]]:
    """Infers the shapes of `module` from those of its arguments. It discards `module`.

    Returns the refined module, and the ops in it that are still dynamic or undecided. The calls
    and composites that `is_protected` selects are not expanded.
    """
    has_protected_ops, placeholders = protect(module, is_protected), Placeholders(module)
    try:
        refined, is_static = _run_refiner(module, must_be_static=True), True
    except ValueError as error:
        # The refiner reports a later op, or crashes on it, before it gets to the assertions.
        _raise_broken_assertion(module)
        if isinstance(error, CrashError):
            if "SIGFPE" not in str(error):
                raise
            # An older refiner folds a division by zero. The guards are too large to add always.
            rewrite(module, dict.fromkeys(_DIVISIONS, SAFE_DIVISION))
        refined, is_static = _refine_in_rounds(module), False
    placeholders.restore(refined)
    if has_protected_ops:
        unprotect(refined)
    ops = [] if is_static else find_ops(refined.operation)
    unrefined = [op for op in ops if any(map(is_dynamic, op.results.types))]
    return refined, unrefined or [op for op in ops if key_of(op) == SHAPE_ASSERTION]


def refine_in_part(module: ir.Module, is_protected: Predicate) -> ir.Module:
    """Like `refine`, for arguments that keep some dynamic sizes. Undecided assertions stay."""
    has_protected_ops, placeholders = protect(module, is_protected), Placeholders(module)
    _raise_broken_assertion(module)
    refined = _refine_in_rounds(module)
    while refine_partial_shapes(refined):
        refined = _refine_in_rounds(refined)
    rewrite(refined, {"stablehlo.convert": _drop_identity})
    placeholders.restore(refined)
    if has_protected_ops:
        unprotect(refined)
    return refined


def _drop_identity(convert: ir.Operation) -> list[Value] | None:
    return list(convert.operands) if convert.operands[0].type == convert.result.type else None


def _refine_in_rounds(module: ir.Module) -> ir.Module:
    """Alternates the refiner with folding of sizes, and keeps the undecided assertions."""
    while True:
        # The refiner would fail on an assertion that it cannot decide yet.
        _retarget(module, SHAPE_ASSERTION[1:], _DEFERRED)
        module = _run_refiner(module, must_be_static=False)
        _retarget(module, _DEFERRED, SHAPE_ASSERTION[1:])
        rewrite(module, {SHAPE_ASSERTION: _check_assertion})
        if not fold_sizes(module):
            erase_unused(module.operation)
            return module


def _retarget(module: ir.Module, old: str, new: str) -> None:
    for call in find_ops(module.operation, {CUSTOM_CALL}):
        if target_of(call) == old:
            call.attributes["call_target_name"] = ir.StringAttr.get(new)


def _run_refiner(module: ir.Module, *, must_be_static: bool) -> ir.Module:
    bytecode = with_heap_alignment(to_bytecode(module.operation))
    try:
        refined = run_isolated("XLA's refiner", _refine_in_child, bytecode, must_be_static)
    except CrashError:
        raise
    except ValueError as error:
        # Its report also prints whole ops and call stacks.
        first = re.search(r"\S+: error: .*", str(error))
        raise ValueError(escape_controls(first[0] if first else str(error)[:2000])) from None
    with unknown_dialects_allowed(module.context):
        result = ir.Module.parse(refined, module.context)
    module_state(result).origin = module_state(module).origin
    if b"sharding" in refined or b"sdy\0" in refined:
        sharding.drop_annotations(result)
    return result


def _refine_in_child(bytecode: bytes, must_be_static: bool) -> bytes:
    try:
        return _bindings.refine_shapes(bytecode, must_be_static)
    except RuntimeError as error:
        if must_be_static or "Cannot parse module" not in str(error):
            raise
    # XLA's refiner cannot read quantized, sparse or a vendor's types. StableHLO's own passes can,
    # and of the pseudo-ops they manage those that have first been expanded.
    with entered(context := make_ir_context()), unknown_dialects_allowed(context):
        module = ir.Module.parse(bytecode)
        DECOMPOSE_TOP_K.run(module, PassOptions())
        inline_calls(module)
        run_mlir_passes(module, _UPSTREAM_REFINER)
        return to_bytecode(module.operation)


def _check_assertion(assertion: ir.Operation) -> list[Value] | None:
    """Erases an assertion that holds, and raises its text if it fails.

    StableHLO's pass for this is not in jaxlib 0.8.
    """
    holds, *inputs = map(constant_size, assertion.operands)
    if holds is None or holds:
        return [] if holds else None
    text = CustomCallAdaptor(assertion).extra_attributes.get(
        "error_message", "a shape assertion fails"
    )
    for i, number in enumerate(inputs):
        text = text.replace(f"{{{i}}}", "?" if number is None else str(number))
    raise ValueError(escape_controls(text))


def _raise_broken_assertion(module: ir.Module) -> None:
    """Raises the text of a broken shape assertion, by refining `main` cut off after the last."""
    copy = copy_module(module)
    main = entry.entry_function(copy)
    ops = [op.operation for op in blocks(main)[0].operations]
    checks = [i for i, op in enumerate(ops) if key_of(op) == SHAPE_ASSERTION]
    if not checks or len(blocks(main)) > 1:
        return
    entry.set_returned(main, [])
    for op in reversed(ops[checks[-1] + 1 : -1]):
        op.erase()
    run_mlir_passes(copy, "symbol-dce")
    _refine_in_rounds(copy)
