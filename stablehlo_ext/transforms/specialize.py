"""From a shape-polymorphic module to plain, static StableHLO."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import ir
from stablehlo_ext.core.diagnostics import error_at, raise_on_errors, with_source
from stablehlo_ext.core.operations import CUSTOM_CALL, find_ops, key_of, target_of
from stablehlo_ext.engines.refiner import refine
from stablehlo_ext.ops.declared import describe
from stablehlo_ext.ops.symbols import Symbols, set_symbol, symbol_of
from stablehlo_ext.rewrites import entry, sharding
from stablehlo_ext.rewrites.control_flow import DROP_COPIES
from stablehlo_ext.rewrites.declared import Kernels, as_declarations, by_target, shape_rules
from stablehlo_ext.rewrites.driver import remove_attributes, rewrite, run_passes
from stablehlo_ext.rewrites.normalize import FOR_THE_REFINER, PSEUDO_OPS, strip_bounds, taken_branch
from stablehlo_ext.rewrites.shard_map import unshard
from stablehlo_ext.rewrites.top_k import TOP_K
from stablehlo_ext.rewrites.touch_ups import DROP_BARRIERS
from stablehlo_ext.transforms.arg_types import static_types
from stablehlo_ext.transforms.verify import checked, diagnose_calls, working_copy

_PLAIN = ("stablehlo.", "func.", "builtin.module")
_BEFORE_REFINING = {
    **FOR_THE_REFINER,
    **sharding.HINTS,
    **sharding.REFUSED,
    **DROP_COPIES,
    **DROP_BARRIERS,
}


def specialize(
    module: ir.Module,
    arg_types: str | Iterable[Any],
    *,
    platform_index: int | None = None,
    kernels: Kernels = (),
) -> ir.Module:
    """A static copy of `module` in `func` and `stablehlo` alone, for arguments of `arg_types`.

    Each entry is an array, an aval, a type, or text such as `f32[2,3]` or `tensor<2x3xf32>`.
    The platform index and effect tokens take no entry, and leave the signature. Custom calls to
    real kernels stay; those in `kernels` are checked, and get their shapes from their declarations.
    What cannot be done is a ValueError.
    """
    _bindings.require_xla()
    kernels = as_declarations(kernels, "kernels")
    with working_copy(module, kernels) as copy:
        types = static_types(entry.entry_function(copy), arg_types)
        name = _make_main(copy, platform_index)
        unshard(copy)
        rewrite(copy, shape_rules(by_target(kernels)), nested=True)
        rewrite(copy, _BEFORE_REFINING)
        _set_argument_types(copy, types)
        static, stuck = refine(copy)
        _refuse(stuck, "its shape does not follow from the argument types")
        _leave_only_stablehlo(static, kernels)
        set_symbol(entry.entry_function(static), name)
    return checked(static)


def _make_main(module: ir.Module, platform_index: int | None) -> str:
    """Makes the entry function the only public one, and `main`, and returns its old name."""
    entry.check_platform_index(module, platform_index)
    main = entry.entry_function(module)
    name = symbol_of(main)
    if Symbols().is_recursive(main):
        raise ValueError(f"cannot specialize @{name}: it makes a recursive call")
    set_symbol(main, "main")  # The refiner starts nowhere else.
    for function in entry.functions_of(module):
        # JAX leaves reducers public, which would keep them after their last use.
        visibility = "public" if function == main else "private"
        function.attributes["sym_visibility"] = ir.StringAttr.get(visibility)
    entry.bind_implicit_arguments(main, platform_index)
    return name


def _set_argument_types(module: ir.Module, types: Sequence[ir.Type]) -> None:
    ops = find_ops(module.operation)
    strip_bounds(ops)
    passes = ["symbol-dce"]
    if any(op.name.startswith(("shape.", "tensor.", "arith.")) for op in ops):
        passes.append("func.func(shape-legalize-to-stablehlo)")
    if types != entry.data_types(entry.entry_function(module)):
        # The braces keep a type's own commas from splitting the option's list.
        listed = ",".join(f"{{{type}}}" for type in types)
        passes.append(f"stablehlo-refine-arguments{{types={listed}}}")
    run_passes(module, ",".join(passes))


def _leave_only_stablehlo(module: ir.Module, kernels: Kernels) -> None:
    remove_attributes(module.operation, ["jax.uses_shape_polymorphism"])
    rewrite(module, {"stablehlo.case": taken_branch})
    _check_calls(find_ops(module.operation, {CUSTOM_CALL}), kernels)
    rewrite(module, TOP_K)
    run_passes(module, "symbol-dce")
    if _leftovers(module):
        run_passes(module, "func.func(chlo-legalize-to-stablehlo)")
        _refuse(_leftovers(module), "it has no form in StableHLO")


def _is_pseudo_op(op: ir.Operation) -> bool:
    return op.name == CUSTOM_CALL and target_of(op) in PSEUDO_OPS


def _leftovers(module: ir.Module) -> list[ir.Operation]:
    ops = find_ops(module.operation)
    return [op for op in ops if not op.name.startswith(_PLAIN) or _is_pseudo_op(op)]


def _check_calls(calls: Sequence[ir.Operation], kernels: Kernels = ()) -> None:
    """With their sizes known, they may break rules that held before."""
    if calls:
        raise_on_errors(with_source(diagnose_calls(calls, kernels=kernels), calls[0]))


def _refuse(ops: Sequence[ir.Operation], cause: str) -> None:
    for op in ops:
        if _is_pseudo_op(op):
            _check_calls([op])
            cause = "its sizes do not follow from the argument types"
        signature = f"{describe(list(op.operands))} -> {describe(list(op.results))}"
        name = key_of(op).lstrip("@")
        raise error_at(op, "specialize", f"cannot specialize {name} {signature}: {cause}")
