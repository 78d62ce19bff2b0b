"""Running the shape refiner, and finding the cause when it fails."""

from __future__ import annotations

import re

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import Value, ir
from stablehlo_ext.attributes.literals import constant_size
from stablehlo_ext.core.bytecode import to_bytecode, with_heap_alignment
from stablehlo_ext.core.context import entered, make_ir_context, unknown_dialects_allowed
from stablehlo_ext.core.isolation import CrashError, run_isolated
from stablehlo_ext.core.lifetime import remember
from stablehlo_ext.core.operations import (
    CUSTOM_CALL,
    blocks,
    copy_module,
    find_ops,
    key_of,
    target_of,
)
from stablehlo_ext.core.rollback import erase_unused
from stablehlo_ext.core.text import harmless
from stablehlo_ext.engines.folding import fold_sizes
from stablehlo_ext.engines.stand_ins import StandIns
from stablehlo_ext.engines.workarounds import SAFE_DIVISION
from stablehlo_ext.ops.adaptor import CustomCallAdaptor
from stablehlo_ext.rewrites import entry, sharding
from stablehlo_ext.rewrites.driver import rewrite, run_passes
from stablehlo_ext.rewrites.inlining import inline_calls
from stablehlo_ext.rewrites.normalize import SHAPE_ASSERTION
from stablehlo_ext.rewrites.top_k import TOP_K
from stablehlo_ext.types.dims import is_dynamic

_STABLEHLOS_OWN = "symbol-dce,stablehlo-refine-shapes,func.func(stablehlo-canonicalize-dynamism)"
_DIVISIONS = ("stablehlo.divide", "stablehlo.remainder")
_DEFERRED = "stablehlo_ext.assertion"


def refine(module: ir.Module) -> tuple[ir.Module, list[ir.Operation]]:
    """A copy of `module` whose shapes follow its arguments', and the ops that are still dynamic.

    `module` itself is of no use afterwards.
    """
    stand_ins = StandIns(module)
    try:
        refined, is_static = _run_refiner(module, must_be_static=True), True
    except ValueError as error:
        # The refiner reports a later op, or crashes on it, before it gets to the assertions.
        _check_assertions(module)
        if isinstance(error, CrashError):
            if "SIGFPE" not in str(error):
                raise
            # Older ones fold a division by zero. The guards are too bulky to add every time.
            rewrite(module, dict.fromkeys(_DIVISIONS, SAFE_DIVISION))
        refined, is_static = _refine_in_rounds(module), False
    stand_ins.restore(refined)
    ops = [] if is_static else find_ops(refined.operation)
    stuck = [op for op in ops if any(map(is_dynamic, op.results.types))]
    return refined, stuck or [op for op in ops if key_of(op) == SHAPE_ASSERTION]


def _refine_in_rounds(module: ir.Module) -> ir.Module:
    """Goes as far as the refiner can, and helps it on. Undecided assertions stay."""
    while True:
        # The refiner would fail on an assertion that it cannot decide yet.
        _retarget(module, SHAPE_ASSERTION[1:], _DEFERRED)
        module = _run_refiner(module, must_be_static=False)
        _retarget(module, _DEFERRED, SHAPE_ASSERTION[1:])
        rewrite(module, {SHAPE_ASSERTION: _discharge})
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
        raise ValueError(harmless(first[0] if first else str(error)[:2000])) from None
    with unknown_dialects_allowed(module.context):
        result = ir.Module.parse(refined, module.context)
    remember(result).origin = remember(module).origin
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
        rewrite(module, TOP_K)
        inline_calls(module)
        run_passes(module, _STABLEHLOS_OWN)
        return to_bytecode(module.operation)


def _discharge(assertion: ir.Operation) -> list[Value] | None:
    """Checks an assertion. StableHLO's pass for this is not in jaxlib 0.8."""
    holds, *inputs = map(constant_size, assertion.operands)
    if holds is None or holds:
        return [] if holds else None
    text = CustomCallAdaptor(assertion).extra_attributes.get(
        "error_message", "a shape assertion fails"
    )
    for i, number in enumerate(inputs):
        text = text.replace(f"{{{i}}}", str(number))
    raise ValueError(harmless(text))


def _check_assertions(module: ir.Module) -> None:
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
    run_passes(copy, "symbol-dce")
    _refine_in_rounds(copy)
