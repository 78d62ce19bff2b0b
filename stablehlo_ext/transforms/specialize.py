"""From a shape-polymorphic module to plain, static StableHLO."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import ir
from stablehlo_ext.core import arguments
from stablehlo_ext.core.context import entered, require_dialect
from stablehlo_ext.core.diagnostics import mlir_diagnostics, raise_on_errors
from stablehlo_ext.core.files import copy_module
from stablehlo_ext.core.operations import CUSTOM_CALL, blocks, find_ops, terminator
from stablehlo_ext.dynamic.draft import constant_size
from stablehlo_ext.ops.adaptor import target_of, with_source
from stablehlo_ext.ops.symbols import Symbols, set_symbol, symbol_of
from stablehlo_ext.transforms import entry, sharding
from stablehlo_ext.transforms.expand import (
    EXPANDED_TARGETS,
    TOP_K_OPS,
    expand_top_k,
)
from stablehlo_ext.transforms.normalize import (
    PSEUDO_OPS,
    REFINED_TARGETS,
    normalize_call,
    normalize_composite,
    strip_bounds,
)
from stablehlo_ext.transforms.refine import PLAIN, refine, refuse_leftovers
from stablehlo_ext.transforms.rewriting import remove_attributes, replace, run_passes
from stablehlo_ext.transforms.verify import diagnose_calls, verify

_NOTABLE = {*TOP_K_OPS, "stablehlo.case"}
REMOVED_TARGETS = REFINED_TARGETS | EXPANDED_TARGETS | sharding.HINT_TARGETS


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
        static = _finish(refine(prepared))
        if symbol_of(main) != "main":
            set_symbol(entry.entry_function(static), symbol_of(main))
    return static


def _prepare(module: ir.Module, types: Sequence[ir.Type], platform_index: int | None) -> ir.Module:
    copy = copy_module(module)
    main = entry.entry_function(copy)
    if Symbols().is_recursive(main):
        raise ValueError(f"cannot specialize @{symbol_of(main)}: it makes a recursive call")
    set_symbol(main, "main")  # The refiner starts nowhere else.
    for function in entry.functions_of(copy):
        # JAX leaves reducers public, which would keep them after their last use.
        visibility = "public" if function == main else "private"
        function.attributes["sym_visibility"] = ir.StringAttr.get(visibility)
    entry.bind_implicit_arguments(main, platform_index)

    ops = find_ops(copy.operation)
    strip_bounds(ops)
    names = [op.name for op in ops]
    has_shape_ops = any(name.startswith(("shape.", "tensor.", "arith.")) for name in set(names))
    for op, name in zip(ops, names, strict=True):
        if name == "stablehlo.composite":
            normalize_composite(op)
        elif name == CUSTOM_CALL and target_of(op) in REFINED_TARGETS:
            normalize_call(op)
        elif name == CUSTOM_CALL or not name.startswith(PLAIN):
            sharding.drop_hint(op)

    passes = ["symbol-dce"]
    if has_shape_ops:
        passes.append("func.func(shape-legalize-to-stablehlo)")
    if types != entry.data_types(main):
        # The braces keep a type's own commas from splitting the option's list.
        listed = ",".join(f"{{{type}}}" for type in types)
        passes.append(f"stablehlo-refine-arguments{{types={listed}}}")
    run_passes(copy, ",".join(passes))
    return copy


def _finish(module: ir.Module) -> ir.Module:
    remove_attributes(module.operation, ["jax.uses_shape_polymorphism"])
    notable = _notable_ops(module)
    if cases := [op for op in notable if op.name == "stablehlo.case"]:
        for case in cases:
            _fold_constant_case(case)
        notable = _notable_ops(module)
    calls = [op for op in notable if op.name == CUSTOM_CALL and target_of(op) in PSEUDO_OPS]
    raise_on_errors(with_source(diagnose_calls(calls), module.operation))
    may_have_leftovers = any(
        target_of(op) in PSEUDO_OPS if op.name == CUSTOM_CALL else not op.name.startswith(PLAIN)
        for op in notable
        if op.name != "chlo.top_k"
    )
    expand_top_k(module, [op for op in notable if op.name in TOP_K_OPS])
    run_passes(module, "symbol-dce")
    if may_have_leftovers:
        run_passes(module, "func.func(chlo-legalize-to-stablehlo)")
        refuse_leftovers(_notable_ops(module))
    raise_on_errors(mlir_diagnostics(module.operation))
    return module


def _notable_ops(module: ir.Module) -> list[ir.Operation]:
    ops = find_ops(module.operation)
    return [op for op in ops if (name := op.name) in _NOTABLE or not name.startswith(PLAIN)]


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
