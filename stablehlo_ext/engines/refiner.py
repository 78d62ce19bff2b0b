"""Running the shape refiner, and finding the cause when it fails."""

from __future__ import annotations

import re

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import Value, ir
from stablehlo_ext.attributes.literals import constant_size
from stablehlo_ext.core.bytecode import to_bytecode
from stablehlo_ext.core.context import entered, make_ir_context
from stablehlo_ext.core.lifetime import remember
from stablehlo_ext.core.operations import blocks, copy_module, find_ops, key_of
from stablehlo_ext.engines.isolation import CrashError, run_isolated
from stablehlo_ext.ops.adaptor import CustomCallAdaptor
from stablehlo_ext.rewrites import entry, sharding
from stablehlo_ext.rewrites.driver import retype, rewrite, run_passes
from stablehlo_ext.rewrites.normalize import SHAPE_ASSERTION
from stablehlo_ext.rewrites.top_k import TOP_K
from stablehlo_ext.types.dims import as_dims, element_type, is_dynamic, tensor_type


def refine(module: ir.Module) -> tuple[ir.Module, list[ir.Operation]]:
    """A copy of `module` whose shapes follow its arguments', and the ops that are still dynamic."""
    try:
        return _run_refiner(module, must_be_static=True), []
    except ValueError as error:
        # The refiner reports a later op, or crashes on it, before it gets to the assertions.
        _check_assertions(module)
        if isinstance(error, CrashError):
            raise
    # Go as far as the refiner can, to help it on or to find the op that it is stuck at.
    partly = _run_refiner(module, must_be_static=False)
    while _refine_bitcasts(partly):
        partly = _run_refiner(partly, must_be_static=False)
    ops = find_ops(partly.operation)
    return partly, [op for op in ops if any(map(is_dynamic, op.results.types))]


def _run_refiner(module: ir.Module, *, must_be_static: bool) -> ir.Module:
    bytecode = to_bytecode(module.operation)
    try:
        refined = run_isolated("XLA's refiner", _refine_in_child, bytecode, must_be_static)
    except CrashError:
        raise
    except ValueError as error:
        # Its report also prints whole ops and call stacks.
        first = re.search(r"\S+: error: .*", str(error))
        raise ValueError(first[0] if first else str(error)[:2000]) from None
    result = ir.Module.parse(refined, module.context)
    remember(result).source = remember(module).source
    if b"sharding" in refined or b"sdy\0" in refined:
        sharding.drop_annotations(result)
    return result


def _refine_in_child(bytecode: bytes, must_be_static: bool) -> bytes:
    try:
        return _bindings.refine_shapes(bytecode, must_be_static)
    except RuntimeError:
        if must_be_static or not re.search(rb"(quant|sparse_tensor|interpreter)\0", bytecode):
            raise
    # XLA's refiner cannot read those dialects. StableHLO's own passes can, and of the pseudo-ops
    # they manage those that have first been expanded.
    with entered(make_ir_context()):
        module = ir.Module.parse(bytecode)
        rewrite(module, TOP_K)
        run_passes(module, "stablehlo-refine-shapes,func.func(stablehlo-canonicalize-dynamism)")
        rewrite(module, {SHAPE_ASSERTION: _discharge})
        return to_bytecode(module.operation)


def _discharge(assertion: ir.Operation) -> list[Value]:
    """Checks an assertion. StableHLO's pass for this is not in jaxlib 0.8."""
    holds, *inputs = map(constant_size, assertion.operands)
    if holds:
        return []
    text = CustomCallAdaptor(assertion).extra_attributes.get(
        "error_message", "a shape assertion fails"
    )
    for i, number in enumerate(inputs):
        text = text.replace(f"{{{i}}}", str(number))
    raise ValueError(text)


def _refine_bitcasts(module: ir.Module) -> bool:
    """Gives a shape to each bitcast that changes the width, for which the refiner has no rule."""
    changed = False
    for op in find_ops(module.operation, {"stablehlo.bitcast_convert"}):
        operand, result = op.operands[0].type, op.result.type
        if is_dynamic(result) and not is_dynamic(operand):
            # The two share all dimensions but the last of the narrower one.
            sizes = [*operand.shape, *result.shape[operand.rank :]][: result.rank]
            static = tensor_type(as_dims(sizes, "shape"), element_type(op.result))
            changed |= not is_dynamic(static)
            retype(op.result, static)
    return changed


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
    try:
        _run_refiner(copy, must_be_static=False)
    except ValueError as broken:
        raise ValueError(str(broken).partition("error: ")[2] or str(broken)) from None
