"""`decompose` and `expand`: rewriting what a consumer lacks, at static or dynamic shapes."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Iterable

from stablehlo_ext._bindings import ir
from stablehlo_ext.consumers.built_in import as_consumer
from stablehlo_ext.consumers.consumer import Consumer
from stablehlo_ext.consumers.engine import cause_of
from stablehlo_ext.consumers.fitting import find_leftovers, fit, options_for
from stablehlo_ext.consumers.iree.run import DEFAULT_CONSUMER
from stablehlo_ext.consumers.names import misspelling
from stablehlo_ext.core import arguments
from stablehlo_ext.core.diagnostics import Diagnostic, raise_on_errors, with_source
from stablehlo_ext.core.operations import find_ops, key_of
from stablehlo_ext.core.progress import show_progress
from stablehlo_ext.declarations.registry import Kernels, by_target
from stablehlo_ext.dynamic import DYNAMIC_OPS
from stablehlo_ext.formats.exports import ModuleLike
from stablehlo_ext.passes.base import Pass, PassOptions, RewritePass, run_passes, run_together
from stablehlo_ext.passes.branches import FOLD_BRANCHES
from stablehlo_ext.passes.callbacks import DROP_CALLBACKS, is_callback
from stablehlo_ext.passes.decompose.top_k import DECOMPOSE_TOP_K
from stablehlo_ext.passes.driver import name_of
from stablehlo_ext.passes.entry_function import choose_platform, entry_function, make_only_public
from stablehlo_ext.passes.legalize.mhlo import convert_mhlo, mhlo_ops
from stablehlo_ext.passes.legalize.to_stablehlo import LEGALIZE_TO_STABLEHLO
from stablehlo_ext.passes.markers import DROP_MARKERS
from stablehlo_ext.passes.shape_assertions import DROP_SHAPE_ASSERTIONS, SHAPE_ASSERTION
from stablehlo_ext.passes.upstream import run_mlir_passes
from stablehlo_ext.transforms.verify import verified, verify, working_copy


def decompose(
    module: ModuleLike,
    *,
    consumer: Consumer | str | None = None,
    keep: Iterable[str] = (),
    kernels: Kernels = (),
    platform_index: int | None = None,
    drop_shape_assertions: bool = False,
    drop_callbacks: bool = False,
    entry: str | None = None,
) -> ir.Module:
    """Returns a copy of `module` in which what `consumer` lacks or gets wrong has been rewritten.

    `consumer` is a `Consumer`, or a name from `CONSUMERS`. If unsupported ops remain, one
    ValueError lists them. With no consumer, it rewrites what the reference interpreter or IREE
    lacks, and leaves any call that has no decomposition. To compile with IREE yourself, pass
    `consumer="iree"`: only that corrects the ops that IREE computes wrongly.

    Args:
      keep: Targets and op names to leave as they are.
      kernels: Declarations of further calls. They take precedence over the library's rewrites.
      platform_index: The platform to keep, of an export for several.
      drop_shape_assertions: Whether to remove JAX's `@shape_assertion` calls.
      drop_callbacks: Whether to remove host callbacks, such as debug prints and run-time checks.
        Their results become NaN, or 0 in a type without NaN.
      entry: The name of the one function that stays public.
    """
    chosen = None if consumer is None else as_consumer(consumer)
    options = _options(chosen, keep, kernels)
    requested = _requested_passes(drop_shape_assertions, drop_callbacks)
    with working_copy(module, options.kernels.values()) as copy, show_progress("decomposing"):
        if entry is not None:
            make_only_public(copy, entry_function(copy, entry))
            run_mlir_passes(copy, "symbol-dce")
        legalize_dialects(copy, options_for(chosen or DEFAULT_CONSUMER, options))
        if platform_index is not None:
            choose_platform(copy, entry_function(copy, entry), platform_index)
            FOLD_BRANCHES.run(copy, PassOptions())
        result = fit(copy, chosen or DEFAULT_CONSUMER, options, *requested)
        if chosen is not None:
            _reject_unsupported(result, chosen, options)
            if not chosen._keeps_markers:
                DROP_MARKERS.run(result, options)
    return verified(result)


def _options(consumer: Consumer | None, keep: Iterable[str], kernels: Kernels) -> PassOptions:
    """Reads the `keep` and `kernels` arguments. It warns of a misspelt name in `keep`."""
    declarations = by_target(kernels)
    kept = {arguments.symbol_name(n, "keep").lstrip("@") for n in arguments.sequence(keep, "keep")}
    targets = [*by_target(DYNAMIC_OPS), *declarations]
    for name in sorted(name for name in kept if name.startswith("stablehlo.")):
        if error := misspelling(name, targets):
            warnings.warn(f"keep: {error}", UserWarning, stacklevel=3)

    if any(name.startswith("sdy.") for name in kept):
        kept.add("sdy.mesh")  # Shardy's other ops refer to it.

    def is_kept(op: ir.Operation) -> bool:
        # With a consumer, a name covers the same ops as in its lists.
        names = [key_of(op)] if consumer is None else [op.name, name_of(op)]
        return any(name.lstrip("@") in kept for name in names)

    options = PassOptions(declarations, assumes_one_device=consumer is not None)
    return dataclasses.replace(options, is_kept=is_kept) if kept else options


def run_alone(
    step: Pass, module: ir.Module, consumer: Consumer | None, keep: Iterable[str], kernels: Kernels
) -> ir.Module:
    """Returns a copy of `module` after one pass. With a consumer, its legal ops stay."""
    options = _options(consumer, keep, kernels)
    options = options if consumer is None else options_for(consumer, options)
    with working_copy(module, options.kernels.values()) as copy:
        return verified(run_passes(copy, [step], options))


def _requested_passes(
    drop_shape_assertions: bool, drop_callbacks: bool = False
) -> list[RewritePass]:
    passes = []
    if arguments.boolean(drop_shape_assertions, "drop_shape_assertions"):
        passes.append(DROP_SHAPE_ASSERTIONS)
    if arguments.boolean(drop_callbacks, "drop_callbacks"):
        passes.append(DROP_CALLBACKS)
    return passes


def legalize_dialects(module: ir.Module, options: PassOptions) -> None:
    """Converts other dialects to StableHLO in place, and verifies the calls that this reveals."""
    if LEGALIZE_TO_STABLEHLO.run(module, options):
        verify(module, kernels=options.kernels.values())


def _reject_unsupported(module: ir.Module, consumer: Consumer, options: PassOptions) -> None:
    errors = []
    for found in find_leftovers(module, consumer, options):
        count = f"{len(found.ops)} op" + "s" * (len(found.ops) > 1)
        cause = found.cause or "no rewrite removes it"
        if found.name == SHAPE_ASSERTION:
            cause = "pass drop_shape_assertions=True, or specialize first"
        elif is_callback(found.name):
            cause = cause_of(found.first)
        message = f"{consumer.name} does not support {found.name} ({count}): {cause}"
        errors.append(Diagnostic("error", "decompose", message, found.first.location))
    raise_on_errors(with_source(errors, module.operation))


def expand(module: ModuleLike, *, drop_shape_assertions: bool = False) -> ir.Module:
    """Returns a copy of `module` with exact and approximate top-k as ordinary ops, at any size.

    It is the top-k part of `decompose`, and every other call stays. `drop_shape_assertions` removes
    JAX's `@shape_assertion` calls, after which nothing checks the export's constraints.
    """
    passes = [*_requested_passes(drop_shape_assertions), DECOMPOSE_TOP_K]
    with working_copy(module) as copy:
        if mhlo_ops(find_ops(copy.operation)):
            convert_mhlo(copy)
            verify(copy)
        run_together(copy, passes, PassOptions())
    return verified(copy)
