"""Rewriting every kind of top-k into a sort and a slice, with shapes left dynamic."""

from __future__ import annotations

from stablehlo_ext._bindings import ir
from stablehlo_ext.core import arguments
from stablehlo_ext.rewrites.driver import rewrite
from stablehlo_ext.rewrites.normalize import DROP_ASSERTIONS
from stablehlo_ext.rewrites.top_k import TOP_K
from stablehlo_ext.transforms.verify import checked, working_copy


def expand(module: ir.Module, *, drop_shape_assertions: bool = False) -> ir.Module:
    """A copy of `module` with exact and approximate top-k as ordinary ops, at any size.

    `dynamic_reduce_window` and `dynamic_rng_bit_generator` have no such form, and stay.
    `drop_shape_assertions` removes JAX's `@shape_assertion` calls, for compilers that lack them;
    the caller must then keep to the export's constraints.
    """
    drop = arguments.boolean(drop_shape_assertions, "drop_shape_assertions")
    with working_copy(module) as copy:
        rewrite(copy, {**TOP_K, **(DROP_ASSERTIONS if drop else {})})
    return checked(copy)
