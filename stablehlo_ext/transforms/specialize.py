"""From a shape-polymorphic module to plain, static StableHLO."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import ir
from stablehlo_ext.core.diagnostics import error_at, raise_on_errors, with_source
from stablehlo_ext.core.operations import (
    CUSTOM_CALL,
    blocks,
    find_ops,
    key_of,
    target_of,
    terminator,
)
from stablehlo_ext.core.progress import announced
from stablehlo_ext.core.rollback import erase_unused
from stablehlo_ext.core.text import printable
from stablehlo_ext.engines.refiner import refine
from stablehlo_ext.formats.exports import ModuleLike, is_staged
from stablehlo_ext.ops.custom_call import custom_call
from stablehlo_ext.ops.declared import describe
from stablehlo_ext.ops.sizes import constant
from stablehlo_ext.ops.symbols import Symbols, is_public, set_signature, symbol_of
from stablehlo_ext.rewrites import sharding
from stablehlo_ext.rewrites.control_flow import DROP_COPIES
from stablehlo_ext.rewrites.declared import Kernels, as_declarations, by_target, shape_rules
from stablehlo_ext.rewrites.deprecated import DYNAMIC_DEPRECATED
from stablehlo_ext.rewrites.driver import remove_attributes, rewrite, run_passes
from stablehlo_ext.rewrites.entry import (
    UNPACK,
    bind_implicit_arguments,
    check_platform_index,
    entry_function,
    flatten_signature,
    functions_of,
    make_only_public,
    note_platform,
    rename,
)
from stablehlo_ext.rewrites.normalize import (
    FOR_THE_REFINER,
    PSEUDO_OPS,
    SHAPE_ASSERTION,
    boolean_sums_to_or,
    strip_bounds,
    taken_branch,
)
from stablehlo_ext.rewrites.one_device import one_device_rules
from stablehlo_ext.rewrites.shard_map import unshard
from stablehlo_ext.rewrites.size_arguments import fix_arguments, size_arguments
from stablehlo_ext.rewrites.top_k import TOP_K
from stablehlo_ext.rewrites.touch_ups import DROP_BARRIERS
from stablehlo_ext.transforms.arg_types import OwnArguments, static_types
from stablehlo_ext.transforms.named_sizes import check_agreement, complete_types
from stablehlo_ext.transforms.verify import checked, diagnose_calls, in_stablehlo, working_copy

_PLAIN = ("stablehlo.", "func.", "builtin.module")
_BEFORE_REFINING = {
    **FOR_THE_REFINER,
    **sharding.HINTS,
    **sharding.REFUSED,
    **DROP_COPIES,
    **DROP_BARRIERS,
    **DYNAMIC_DEPRECATED,
    **UNPACK,
}


def specialize(
    module: ModuleLike,
    arg_types: str | Iterable[Any] | None = None,
    *,
    sizes: Mapping[Any, int] | None = None,
    platform_index: int | None = None,
    kernels: Kernels = (),
    entry: str | None = None,
) -> ir.Module:
    """A static copy of `module` in `func` and `stablehlo` alone, for arguments of `arg_types`.

    Each entry is an array, an aval, a type, or text such as `f32[2,3]` or `tensor<2x3xf32>`. For an
    argument that sizes depend on, it is the value: an int, or an array of them. A tuple takes an
    entry for each leaf. The platform index and effect tokens take none, and leave the signature.

    For a JAX export, `sizes` gives its sizes by name, as in `{"b": 3}`. `arg_types` may then be
    left out, list only the dynamic arguments, or hold None for each that needs no entry.

    Custom calls to real kernels stay; those in `kernels` are checked, and get their shapes from
    their declarations. `entry` names the function. What cannot be done is a ValueError.
    """
    _bindings.require_xla()
    kernels = as_declarations(kernels, "kernels")
    if is_staged(module) and isinstance(arg_types, (list, tuple)):
        arg_types = OwnArguments(module, allows_fewer=sizes is not None)(arg_types)
    with working_copy(module, kernels) as copy, announced("specializing"):
        main = single_entry(copy, entry, platform_index, kernels)
        if sizes is not None or arg_types is None:
            arg_types = complete_types(copy, main, arg_types, sizes)
        types, values = static_types(main, arg_types)
        if sizes:
            check_agreement(copy, main, types, sizes)
        passed_sizes = {i: values[i] for i in size_arguments(copy, main)}
        return checked(make_static(copy, types, passed_sizes, kernels))


def single_entry(
    module: ir.Module, name: str | None, platform_index: int | None, kernels: Kernels
) -> ir.Operation:
    """Leaves StableHLO with one public function, which takes and gives tensors alone."""
    main = entry_function(module, name)
    name = symbol_of(main)
    check_platform_index(module, main, platform_index)
    if Symbols().is_recursive(main):
        raise ValueError(f"cannot specialize @{printable(name)}: it makes a recursive call")
    make_only_public(module, main)  # JAX leaves reducers public, which would keep them.
    run_passes(module, "symbol-dce")
    _refuse(in_stablehlo(module, kernels), "it has no form in StableHLO")
    main = entry_function(module, name)
    flatten_signature(main)
    bind_implicit_arguments(main, platform_index)
    note_platform(module, platform_index)
    return main


def make_static(
    module: ir.Module, types: Sequence[ir.Type], sizes: Mapping[int, Any], kernels: Kernels
) -> ir.Module:
    """For a module with a single entry, which it uses up.

    `sizes` has the value, or None, of each argument that sizes depend on.
    """
    [main] = filter(is_public, functions_of(module))
    name, missing = symbol_of(main), [i for i, value in sizes.items() if value is None]
    rename(module, main, "main")  # The refiner starts nowhere else.
    fix_arguments(main, {i: np.asarray(v) for i, v in sizes.items() if i not in missing})
    unshard(module)
    rewrite(module, shape_rules(by_target(kernels)), nested=True)
    rewrite(module, {**_BEFORE_REFINING, **one_device_rules(module)})
    strip_bounds(ops := find_ops(module.operation))
    boolean_sums_to_or(ops)
    run_passes(module, "symbol-dce")
    _set_argument_types(entry_function(module), types)
    static, stuck = refine(module)
    cause = "its shape does not follow from the argument types"
    hint = (
        f". Sizes depend on the value of argument {missing[0]}: pass that in place of its type"
        if missing
        else ""
    )
    _refuse(stuck, cause, hint)
    _leave_only_stablehlo(static, kernels)
    rename(static, entry_function(static), name)
    return static


def _set_argument_types(main: ir.Operation, types: Sequence[ir.Type]) -> None:
    """As `stablehlo-refine-arguments` does, whose option cannot hold a type with a comma."""
    block = blocks(main)[0]
    with main.location, ir.InsertionPoint.at_block_begin(block):
        for argument, type in zip(block.arguments, types, strict=True):
            old = argument.type
            argument.set_type(type)
            # A call keeps the users valid. The refiner takes it out, unless there is an encoding.
            if old != type and getattr(old, "encoding", None) is None:
                barrier = custom_call(
                    "stablehlo.shape_refinement_operand_wrapper",
                    result_types=[old],
                    operands=[argument],
                    result_shapes=[constant(np.array(ir.ShapedType(type).shape, np.int64), None)],
                )
                argument.replace_all_uses_except(barrier.results[0], barrier.operation)
    returned = [value.type for value in terminator(blocks(main)[-1]).operands]
    set_signature(main, list(types), returned)


def _leave_only_stablehlo(module: ir.Module, kernels: Kernels) -> None:
    remove_attributes(module.operation, ["jax.uses_shape_polymorphism"])
    rewrite(module, {"stablehlo.case": taken_branch})
    _check_calls(find_ops(module.operation, {CUSTOM_CALL}), kernels)
    rewrite(module, TOP_K)
    if find_ops(module.operation, {"stablehlo.tuple"}):
        rewrite(module, UNPACK)
        erase_unused(module.operation)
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


def _refuse(ops: Sequence[ir.Operation], cause: str, hint: str = "") -> None:
    for op in ops:
        if _is_pseudo_op(op):
            _check_calls([op])
            cause = "its sizes do not follow from the argument types"
        elif key_of(op) == SHAPE_ASSERTION:
            cause = "whether it holds does not follow from the argument types"
        signature = f"{describe(list(op.operands))} -> {describe(list(op.results))}"
        name = key_of(op).lstrip("@")
        raise error_at(op, "specialize", f"cannot specialize {name} {signature}: {cause}{hint}")
