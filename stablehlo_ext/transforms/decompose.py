"""Replacing what other consumers lack with plain StableHLO, at static or dynamic shapes."""

from __future__ import annotations

from collections.abc import Collection, Container, Iterable

from stablehlo_ext._bindings import ir
from stablehlo_ext.core import arguments
from stablehlo_ext.core.operations import find_ops
from stablehlo_ext.core.progress import announced
from stablehlo_ext.dynamic import DYNAMIC_OPS
from stablehlo_ext.formats.exports import ModuleLike
from stablehlo_ext.kernels import KERNELS
from stablehlo_ext.rewrites import sharding
from stablehlo_ext.rewrites.chlo import chlo_rules
from stablehlo_ext.rewrites.control_flow import CONTROL_FLOW, UNROLL
from stablehlo_ext.rewrites.declared import Kernels, as_declarations, by_target, decompositions
from stablehlo_ext.rewrites.deprecated import DEPRECATED
from stablehlo_ext.rewrites.driver import Rewrites, rewrite, run_passes
from stablehlo_ext.rewrites.dynamic_shapes import DYNAMIC_SHAPES
from stablehlo_ext.rewrites.entry import choose_platform, entry_function, make_only_public
from stablehlo_ext.rewrites.fft import FFT
from stablehlo_ext.rewrites.indexing import INDEXING
from stablehlo_ext.rewrites.mhlo import convert_mhlo, mhlo_ops
from stablehlo_ext.rewrites.normalize import DROP_ASSERTIONS, UNWRAP, taken_branch
from stablehlo_ext.rewrites.numerics import NUMERICS
from stablehlo_ext.rewrites.one_device import one_device_rules
from stablehlo_ext.rewrites.pooling import POOLING
from stablehlo_ext.rewrites.products import PRODUCTS
from stablehlo_ext.rewrites.shard_map import unshard
from stablehlo_ext.rewrites.top_k import TOP_K
from stablehlo_ext.rewrites.touch_ups import TOUCH_UPS
from stablehlo_ext.transforms.verify import checked, in_stablehlo, verify, working_copy

# Forms that only IREE refuses, most of them only at dynamic sizes.
FOR_IREE: Rewrites = {**DYNAMIC_SHAPES, **INDEXING, **POOLING, **PRODUCTS}


def decompose(
    module: ModuleLike,
    *,
    keep: Iterable[str] = (),
    kernels: Kernels = (),
    platform_index: int | None = None,
    drop_shape_assertions: bool = False,
    entry: str | None = None,
) -> ir.Module:
    """A copy of `module` in plain StableHLO, for the reference interpreter, IREE and their like.

    Each call that has a decomposition is replaced by it, and so is each op that those refuse.
    `keep` lists targets and op names to leave. `kernels` adds declarations to the built-in ones.
    With `platform_index`, an export for several platforms becomes one for that platform.
    `drop_shape_assertions` is as for `expand`. With `entry`, only that function stays public.
    """
    kernels = as_declarations(kernels, "kernels")
    drop = arguments.boolean(drop_shape_assertions, "drop_shape_assertions")
    kept = [arguments.symbol_name(n, "keep").lstrip("@") for n in arguments.sequence(keep, "keep")]
    with working_copy(module, kernels) as copy, announced("decomposing"):
        if entry is not None:
            make_only_public(copy, entry_function(copy, entry))
            run_passes(copy, "symbol-dce")
        in_stablehlo(copy, kernels, kept)
        if platform_index is not None:
            choose_platform(copy, entry_function(copy, entry), platform_index)
            rewrite(copy, {"stablehlo.case": taken_branch})
        make_plain(copy, kernels, DROP_ASSERTIONS if drop else {}, kept)
    return checked(copy)


def make_plain(
    module: ir.Module, kernels: Kernels, more: Rewrites, kept: Collection[str] = ()
) -> None:
    unshard(module, kept)
    rules = {**FOR_IREE, **one_device_rules(module), **all_rules(kernels), **more}
    rewrite(module, _without(rules, kept), nested=True)
    for step in (UNROLL, CONTROL_FLOW, TOUCH_UPS):
        rewrite(module, _without(step, kept))
    sharding.drop_unused_annotations(module)


def all_rules(kernels: Kernels) -> Rewrites:
    declarations = by_target([*DYNAMIC_OPS, *KERNELS, *kernels])
    ordinary = {
        **TOP_K,
        **UNWRAP,
        **sharding.HINTS,
        **DEPRECATED,
        **NUMERICS,
        **FFT,
        **chlo_rules(),
    }
    return {**_without(ordinary, declarations), **decompositions(declarations)}


def _without(rules: Rewrites, names: Container[str]) -> Rewrites:
    return {key: rule for key, rule in rules.items() if key.lstrip("@") not in names}


def expand(module: ModuleLike, *, drop_shape_assertions: bool = False) -> ir.Module:
    """A copy of `module` with exact and approximate top-k as ordinary ops, at any size.

    It is the top-k part of `decompose`: every other call stays.
    `drop_shape_assertions` removes JAX's `@shape_assertion` calls, for compilers that lack them;
    the caller must then keep to the export's constraints.
    """
    drop = arguments.boolean(drop_shape_assertions, "drop_shape_assertions")
    with working_copy(module) as copy:
        if mhlo_ops(find_ops(copy.operation)):
            convert_mhlo(copy)
            verify(copy)
        rewrite(copy, {**TOP_K, **(DROP_ASSERTIONS if drop else {})})
    return checked(copy)
