"""From a shape-polymorphic module to plain, static StableHLO."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import ir
from stablehlo_ext.core import arguments
from stablehlo_ext.core.bytecode import to_bytecode
from stablehlo_ext.core.context import entered, require_dialect
from stablehlo_ext.core.diagnostics import Diagnostic, VerificationError, raise_on_errors
from stablehlo_ext.core.files import copy_module
from stablehlo_ext.core.lifetime import remember
from stablehlo_ext.core.operations import CUSTOM_CALL, blocks, find_ops, terminator
from stablehlo_ext.dynamic.draft import constant_size
from stablehlo_ext.ops.adaptor import target_of, with_source
from stablehlo_ext.ops.pseudo_op import describe
from stablehlo_ext.ops.symbols import Symbols, set_signature, signature_of, symbol_of
from stablehlo_ext.transforms import entry, sharding
from stablehlo_ext.transforms.expand import (
    EXPANDED_TARGETS,
    SHAPE_ASSERTION,
    TOP_K_OPS,
    expand_top_k,
)
from stablehlo_ext.transforms.isolation import CrashError, run_isolated
from stablehlo_ext.transforms.normalize import PSEUDO_OPS, normalize_calls, strip_bounds
from stablehlo_ext.transforms.rewriting import remove_attributes, replace, run_passes
from stablehlo_ext.transforms.verify import diagnose_calls, verify

_PLAIN = ("stablehlo.", "func.", "builtin.module")
_REMOVED_TARGETS = {*PSEUDO_OPS, *EXPANDED_TARGETS, *sharding.HINT_TARGETS, SHAPE_ASSERTION}


def is_removed(target: str) -> bool:
    """Whether `specialize` leaves no custom call to `target`. Old exports wrap ops as `mhlo.*`."""
    return target in _REMOVED_TARGETS or target in _WRAPPED_OPS


_WRAPPED_OPS = {
    f"mhlo.{name}"
    for name in ("acos", "acosh", "asin", "asinh", "atanh", "cosh", "erf", "sinh", "tan")
}


def specialize(
    module: ir.Module, arg_types: str | Iterable[Any], *, platform_index: int | None = None
) -> ir.Module:
    """A static copy of `module` in `func` and `stablehlo` alone, for arguments of `arg_types`.

    Each entry is an array, an aval, a type, or text such as `f32[2,3]` or `tensor<2x3xf32>`.
    The platform index and effect tokens take no entry, and leave the signature. Custom calls to
    real kernels stay. What cannot be done is a ValueError.
    """
    require_dialect(arguments.instance(module, ir.Module, "module").context)
    _bindings.require_xla()
    verify(module)
    with entered(module.context):
        main = entry.entry_function(module)
        types = entry.static_types(main, arg_types)
        entry.check_platform_index(module, platform_index)
        prepared = _prepare(module, types, platform_index)
        try:
            refined = _refine(prepared, must_be_static=True)
        except ValueError as error:
            _explain(prepared, error)
        static = _finish(refined, remember(module).source)
        if symbol_of(main) != "main":
            _rename(entry.entry_function(static), symbol_of(main))
    return static


def _rename(function: ir.Operation, name: str) -> None:
    function.attributes["sym_name"] = ir.StringAttr.get(name)


def _prepare(module: ir.Module, types: Sequence[ir.Type], platform_index: int | None) -> ir.Module:
    copy = copy_module(module)
    main = entry.entry_function(copy)
    if Symbols().is_recursive(main):
        raise ValueError(f"cannot specialize @{symbol_of(main)}: it makes a recursive call")
    _rename(main, "main")  # The refiner starts nowhere else.
    for function in entry.functions_of(copy):
        # JAX leaves reducers public, which would keep them after their last use.
        visibility = "public" if function == main else "private"
        function.attributes["sym_visibility"] = ir.StringAttr.get(visibility)
    entry.bind_implicit_arguments(main, platform_index)

    ops = find_ops(copy.operation)
    strip_bounds(ops)
    special = [op for op in ops if op.name == CUSTOM_CALL or not op.name.startswith(_PLAIN)]
    has_shape_ops = any(op.name.startswith(("shape.", "tensor.", "arith.")) for op in special)
    pseudo = {op for op in special if op.name == CUSTOM_CALL and target_of(op) in PSEUDO_OPS}
    assertions = [
        op for op in special if op.name == CUSTOM_CALL and target_of(op) == SHAPE_ASSERTION
    ]
    sharding.drop_hints([op for op in special if op not in pseudo])
    normalize_calls([*pseudo, *assertions])

    passes = ["symbol-dce"]
    if has_shape_ops:
        passes.append("func.func(shape-legalize-to-stablehlo)")
    if types != entry.data_types(main):
        # The braces keep a type's own commas from splitting the option's list.
        listed = ",".join(f"{{{type}}}" for type in types)
        passes.append(f"stablehlo-refine-arguments{{types={listed}}}")
    run_passes(copy, ",".join(passes))
    return copy


def _refine(module: ir.Module, *, must_be_static: bool) -> ir.Module:
    bytecode = to_bytecode(module.operation)
    try:
        refined = run_isolated("XLA's refiner", _bindings.refine_shapes, bytecode, must_be_static)
    except CrashError:
        raise
    except ValueError as error:
        # Its report also prints whole ops and call stacks.
        first = re.search(r"\S*(?<=: )error: .*|\S+: error: .*", str(error))
        raise ValueError(first[0] if first else str(error)[:2000]) from None
    result = ir.Module.parse(refined, module.context)
    if b"sharding" in refined or b"sdy\0" in refined:
        sharding.drop_annotations(result)
    return result


def _explain(prepared: ir.Module, error: ValueError) -> NoReturn:
    """Raises the first cause of a failed refinement, which need not be what XLA reported."""
    if (checks := _only_assertions(prepared)) is not None:
        try:
            _refine(checks, must_be_static=False)
        except ValueError as broken:
            raise ValueError(str(broken).partition("error: ")[2] or str(broken)) from None
    if isinstance(error, CrashError):
        raise error
    partly = _refine(prepared, must_be_static=False)
    ops = find_ops(partly.operation)
    _refuse_leftovers(ops, prepared)
    for op in ops:
        if any(isinstance(t, ir.ShapedType) and not t.has_static_shape for t in op.results.types):
            _refuse(op, "its shape does not follow from the argument types", prepared)
    raise error


def _only_assertions(module: ir.Module) -> ir.Module | None:
    """`module` with `main` cut off after its last shape assertion, if it has any."""
    copy = copy_module(module)
    main = entry.entry_function(copy)
    block = blocks(main)[0]
    for op in reversed([op.operation for op in block.operations]):
        if op.name == CUSTOM_CALL and target_of(op) == SHAPE_ASSERTION:
            ir.Operation.create("func.return", ip=ir.InsertionPoint(block))
            set_signature(main, list(signature_of(main).inputs), [])
            remove_attributes(main, ["res_attrs"])
            run_passes(copy, "symbol-dce")
            return copy
        if len(blocks(main)) > 1:
            break
        op.erase()
    return None


def _finish(module: ir.Module, source: tuple[str, bytes] | None) -> ir.Module:
    remember(module).source = source
    remove_attributes(module.operation, ["jax.uses_shape_polymorphism"])
    for case in find_ops(module.operation, {"stablehlo.case"}):
        _fold_constant_case(case)
    candidates = find_ops(module.operation, TOP_K_OPS)
    calls = [op for op in candidates if op.name == CUSTOM_CALL and target_of(op) in PSEUDO_OPS]
    raise_on_errors(with_source(diagnose_calls(calls), module.operation))
    expand_top_k(module, candidates)
    run_passes(module, "symbol-dce,func.func(chlo-legalize-to-stablehlo)")
    ops = find_ops(module.operation)
    _refuse_leftovers(ops, module)
    return module


def _fold_constant_case(case: ir.Operation) -> None:
    """Keeps only the branch that is taken: the others may call another platform's kernels."""
    index = constant_size(case.operands[0])
    if index is not None:
        branches = blocks(case)
        taken = branches[index if 0 <= index < len(branches) else -1]
        last = terminator(taken)
        for op in list(taken.operations)[:-1]:
            op.move_before(case)
        replace(case, list(last.operands))


def _refuse_leftovers(ops: Sequence[ir.Operation], origin: ir.Module) -> None:
    for op in ops:
        name = op.name
        if name == CUSTOM_CALL and target_of(op) in PSEUDO_OPS:
            raise_on_errors(with_source(diagnose_calls([op]), origin.operation))
            _refuse(op, "its sizes do not follow from the argument types", origin)
        if not name.startswith(_PLAIN):
            _refuse(op, "it has no form in StableHLO", origin)


def _refuse(op: ir.Operation, cause: str, origin: ir.Module) -> NoReturn:
    name = target_of(op) if op.name == CUSTOM_CALL else op.name
    signature = f"{describe(list(op.operands))} -> {describe(list(op.results))}"
    found = Diagnostic(
        "error", "specialize", f"cannot specialize {name} {signature}: {cause}", op.location
    )
    raise VerificationError(diagnostics=with_source([found], origin.operation))
