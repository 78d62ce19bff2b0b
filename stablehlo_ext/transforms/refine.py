"""Running the shape refiner, and finding the cause when it fails."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NoReturn

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import ir
from stablehlo_ext.core.bytecode import to_bytecode
from stablehlo_ext.core.context import entered, make_ir_context
from stablehlo_ext.core.diagnostics import Diagnostic, VerificationError, raise_on_errors
from stablehlo_ext.core.files import copy_module
from stablehlo_ext.core.lifetime import remember
from stablehlo_ext.core.operations import CUSTOM_CALL, blocks, find_ops
from stablehlo_ext.dynamic.draft import constant_size
from stablehlo_ext.ops.adaptor import CustomCallAdaptor, target_of, target_or_name, with_source
from stablehlo_ext.ops.pseudo_op import describe
from stablehlo_ext.ops.symbols import set_signature, signature_of
from stablehlo_ext.transforms import entry, sharding
from stablehlo_ext.transforms.expand import SHAPE_ASSERTION, TOP_K_OPS, expand_top_k
from stablehlo_ext.transforms.isolation import CrashError, run_isolated
from stablehlo_ext.transforms.normalize import PSEUDO_OPS
from stablehlo_ext.transforms.rewriting import remove_attributes, retype, run_passes
from stablehlo_ext.transforms.verify import diagnose_calls
from stablehlo_ext.types.dims import as_dims, element_type, is_dynamic, tensor_type

PLAIN = ("stablehlo.", "func.", "builtin.module")


def refine(module: ir.Module) -> ir.Module:
    """A copy with static shapes, of a module whose `main` has static arguments."""
    try:
        return _run_refiner(module, must_be_static=True)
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
    stuck = [op for op in ops if any(map(is_dynamic, op.results.types))]
    if stuck:
        refuse_leftovers(stuck[:1])
        _refuse(stuck[0], "its shape does not follow from the argument types")
    return partly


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
    except RuntimeError as error:
        if must_be_static or "Cannot parse module" not in str(error):
            raise
    # XLA's refiner cannot read some dialects, such as quant. StableHLO's own passes can, and
    # of the pseudo-ops they manage those that have first been expanded.
    with entered(make_ir_context()):
        module = ir.Module.parse(bytecode)
        expand_top_k(module, find_ops(module.operation, TOP_K_OPS))
        run_passes(module, "stablehlo-refine-shapes,func.func(stablehlo-canonicalize-dynamism)")
        for call in find_ops(module.operation, {CUSTOM_CALL}):
            if target_of(call) == SHAPE_ASSERTION:
                _discharge(call)
        return to_bytecode(module.operation)


def _discharge(assertion: ir.Operation) -> None:
    """Checks and erases an assertion. StableHLO's pass for this is not in jaxlib 0.8."""
    holds, *inputs = map(constant_size, assertion.operands)
    if not holds:
        text = CustomCallAdaptor(assertion).extra_attributes.get(
            "error_message", "a shape assertion fails"
        )
        for i, number in enumerate(inputs):
            text = text.replace(f"{{{i}}}", str(number))
        raise ValueError(text)
    assertion.erase()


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
    block = blocks(main)[0]
    ops = [op.operation for op in block.operations]
    checks = [op for op in ops if op.name == CUSTOM_CALL and target_of(op) == SHAPE_ASSERTION]
    if not checks or len(blocks(main)) > 1:
        return
    for op in reversed(ops[ops.index(checks[-1]) + 1 :]):
        op.erase()
    ir.Operation.create("func.return", ip=ir.InsertionPoint(block))
    set_signature(main, list(signature_of(main).inputs), [])
    remove_attributes(main, ["res_attrs"])
    run_passes(copy, "symbol-dce")
    try:
        _run_refiner(copy, must_be_static=False)
    except ValueError as broken:
        raise ValueError(str(broken).partition("error: ")[2] or str(broken)) from None


def refuse_leftovers(ops: Sequence[ir.Operation]) -> None:
    """Raises for the first of `ops` that is a pseudo-op, or is not StableHLO."""
    for op in ops:
        name = op.name
        if name == CUSTOM_CALL and target_of(op) in PSEUDO_OPS:
            raise_on_errors(with_source(diagnose_calls([op]), op))
            _refuse(op, "its sizes do not follow from the argument types")
        if not name.startswith(PLAIN):
            _refuse(op, "it has no form in StableHLO")


def _refuse(op: ir.Operation, cause: str) -> NoReturn:
    name = target_or_name(op)
    signature = f"{describe(list(op.operands))} -> {describe(list(op.results))}"
    message = f"cannot specialize {name} {signature}: {cause}"
    found = Diagnostic("error", "specialize", message, op.location)
    raise VerificationError(diagnostics=with_source([found], op))
