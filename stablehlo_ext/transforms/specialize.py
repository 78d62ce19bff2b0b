"""`specialize`: from a shape-polymorphic module to static StableHLO."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import ir
from stablehlo_ext.consumers.built_in import as_consumer
from stablehlo_ext.consumers.consumer import Consumer
from stablehlo_ext.core.escaping import printable
from stablehlo_ext.core.operations import key_of, target_of
from stablehlo_ext.core.progress import show_progress
from stablehlo_ext.declarations.registry import Declarations, Kernels, by_target
from stablehlo_ext.formats.exports import ModuleLike, is_jax_program
from stablehlo_ext.ops.shape_operands import SHAPE_INDICES
from stablehlo_ext.ops.symbols import Symbols, symbol_of
from stablehlo_ext.passes.base import PassOptions
from stablehlo_ext.passes.decompose.top_k import TOP_K
from stablehlo_ext.passes.decompose.wrapped_chlo import WRAPPED_OPS
from stablehlo_ext.passes.driver import COMPOSITE, keys_of
from stablehlo_ext.passes.entry_function import (
    bind_implicit_arguments,
    check_platform_index,
    entry_function,
    flatten_signature,
    make_only_public,
    record_platform,
)
from stablehlo_ext.passes.legalize.to_stablehlo import unconvertible_ops
from stablehlo_ext.passes.refine.prepare import PSEUDO_OPS
from stablehlo_ext.passes.refine.size_arguments import size_arguments
from stablehlo_ext.passes.tensor_rewrites import is_dynamic_op
from stablehlo_ext.passes.upstream import run_mlir_passes
from stablehlo_ext.transforms.arg_types import OwnArguments, fitted_types, read_arg_types
from stablehlo_ext.transforms.decompose import legalize_dialects
from stablehlo_ext.transforms.dimension_variables import (
    apply_sizes,
    complete_types,
    named_shapes,
    read_sizes,
    record_fixed_sizes,
)
from stablehlo_ext.transforms.refinement import make_static, reject_first
from stablehlo_ext.transforms.verify import verified, working_copy
from stablehlo_ext.types.dims import is_dynamic


def specialize(
    module: ModuleLike,
    arg_types: str | Iterable[Any] | None = None,
    *,
    sizes: Mapping[Any, int | None] | None = None,
    consumer: Consumer | str | None = None,
    platform_index: int | None = None,
    kernels: Kernels = (),
    entry: str | None = None,
) -> ir.Module:
    """Returns a static copy of `module`, in the `func` and `stablehlo` dialects alone.

    Custom calls to real kernels stay. What cannot be made static is a ValueError.

    A `?` in `arg_types`, or None in `sizes`, leaves that size dynamic. The pseudo-ops and the shape
    assertions that depend on it then stay in the module.

    Args:
      arg_types: For each argument, an array, an aval, a type, or text such as `f32[2,3]` or
        `tensor<2x3xf32>`. For an argument that sizes depend on, give its value: an int, or an
        array of ints. A tuple takes an entry for each leaf. The platform index and effect tokens
        take none, and are removed from the signature.
      sizes: The dimension variables of a JAX export, as in `{"b": 3}`. `arg_types` may then be
        left out, list only the dynamic arguments, or hold None for each that needs no entry.
      consumer: The composites, CHLO ops and forms of top-k that it supports, or has a rewrite
        for, are not expanded.
      platform_index: The platform to keep, of an export for several.
      kernels: Declarations, by which calls are verified and get their result shapes.
      entry: The name of the entry function.
    """
    _bindings.require_xla()
    options = specialize_options(kernels, None if consumer is None else as_consumer(consumer))
    if is_jax_program(module) and isinstance(arg_types, (list, tuple)):
        arg_types = OwnArguments(module, allows_fewer=sizes is not None)(arg_types)
    with working_copy(module, options.kernels.values()) as copy, show_progress("specializing"):
        main = single_entry(copy, entry, platform_index, options.kernels)
        shapes, numbers = named_shapes(copy, main), read_sizes(sizes)
        if sizes is not None or arg_types is None:
            arg_types = complete_types(main, shapes, arg_types, numbers)
        types, values = read_arg_types(main, arg_types)
        if numbers:
            types = fitted_types(main, apply_sizes(types, shapes, numbers))
        passed_sizes = {i: values[i] for i in size_arguments(copy, main, options.kernels)}
        name = symbol_of(main)
        result = make_static(copy, types, passed_sizes, options)
        if any(map(is_dynamic, types)):
            record_fixed_sizes(result, entry_function(result, name), shapes, numbers)
        return verified(result)


def specialize_options(kernels: Kernels, consumer: Consumer | None) -> PassOptions:
    """The options under which `specialize` leaves what `consumer` supports."""
    options = PassOptions(by_target(kernels))
    if consumer is None:
        return options
    expanded_calls = {key for key in TOP_K if key.startswith("@")} | {f"@{t}" for t in WRAPPED_OPS}

    def is_legal(op: ir.Operation) -> bool:
        key = key_of(op)
        may_stay = op.name == COMPOSITE or op.name.startswith("chlo.")
        if key in expanded_calls and not options.is_declared(op):
            # The refiner can give no shape to a call that it does not know, without shape operands.
            has_shapes = SHAPE_INDICES in op.attributes or not is_dynamic_op(op)
            may_stay = has_shapes and target_of(op) not in PSEUDO_OPS
        has_rewrite = any(key in consumer._rewrites for key in keys_of(op))
        return may_stay and (has_rewrite or consumer._is_legal(op))

    return dataclasses.replace(options, is_legal=is_legal)


def single_entry(
    module: ir.Module, name: str | None, platform_index: int | None, kernels: Declarations
) -> ir.Operation:
    """Reduces `module` in place to StableHLO with one public function, and returns that.

    The function's signature loses its tuples, its effect tokens and its platform index.
    """
    main = entry_function(module, name)
    name = symbol_of(main)
    check_platform_index(module, main, platform_index)
    if Symbols().is_recursive(main):
        raise ValueError(f"cannot specialize @{printable(name)}: it makes a recursive call")
    make_only_public(module, main)  # JAX leaves reducers public, which would keep them.
    run_mlir_passes(module, "symbol-dce")
    legalize_dialects(module, PassOptions(kernels))
    reject_first(unconvertible_ops(module), "it has no form in StableHLO")
    main = entry_function(module, name)
    flatten_signature(main)
    bind_implicit_arguments(main, platform_index)
    record_platform(module, platform_index)
    return main
