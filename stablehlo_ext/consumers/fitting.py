"""The pipeline that rewrites a module for one consumer."""

from __future__ import annotations

import dataclasses

from stablehlo_ext._bindings import attribute_names, ir
from stablehlo_ext.consumers.consumer import Consumer, Unsupported
from stablehlo_ext.consumers.engine import Engine, Program
from stablehlo_ext.consumers.user_rewrites import MADE_BY
from stablehlo_ext.core.diagnostics import mlir_diagnostics, raise_on_errors
from stablehlo_ext.core.escaping import printable
from stablehlo_ext.core.operations import blocks, find_ops
from stablehlo_ext.core.rollback import erase_unused
from stablehlo_ext.declarations.registry import Declarations
from stablehlo_ext.ops.symbols import symbol_of
from stablehlo_ext.passes.base import (
    Level,
    ModulePass,
    PassOptions,
    RewritePass,
    run_passes,
    run_together,
    visible_ops,
)
from stablehlo_ext.passes.catalog import GENERAL_PASSES
from stablehlo_ext.passes.decompose.buffers import UNPIN_BUFFERS
from stablehlo_ext.passes.decompose.custom_calls import DECOMPOSE_DECLARED_CALLS
from stablehlo_ext.passes.editing import remove_attributes
from stablehlo_ext.passes.emulate.elements import ALL_TYPES
from stablehlo_ext.passes.emulate.kernels import NARROW_KERNELS
from stablehlo_ext.passes.emulate.passes import EMULATE_TYPES, can_emulate
from stablehlo_ext.passes.entry_function import functions_of
from stablehlo_ext.passes.sharding.annotations import DROP_SHARDINGS
from stablehlo_ext.passes.sharding.shard_map import UNROLL_SHARD_MAPS
from stablehlo_ext.passes.upstream import run_mlir_passes

# Whatever has a missing type after this many rounds of emulation is reported as unsupported.
_MAX_ROUNDS = 4


def options_for(consumer: Consumer, options: PassOptions) -> PassOptions:
    """`options`, with what `consumer` supports."""
    return dataclasses.replace(
        options,
        is_legal=consumer._is_legal,
        element_types=ALL_TYPES if consumer._types is None else consumer._types,
        signature_types=consumer._signature_types,
        may_emulate=consumer._may_emulate,
        keeps_composites_whole=not consumer._runs_decompositions,
    )


def lowerings_for(consumer: Consumer, *requested: RewritePass) -> list[RewritePass]:
    """The passes that share one lookup, in the order in which their rewrites are tried."""
    rewrites = RewritePass(
        "consumer-rewrites",
        "Applies a consumer's own rewrites.",
        consumer._rewrites,
        Level.USER_REWRITE,
    )
    own = [step.as_lowering() for step in consumer._lowerings]
    own += [NARROW_KERNELS] * (consumer._types is not None)
    return [rewrites, *requested, DECOMPOSE_DECLARED_CALLS, *own, *GENERAL_PASSES]


def fit(
    module: ir.Module, consumer: Consumer, options: PassOptions, *requested: RewritePass
) -> ir.Module:
    """Rewrites what `consumer` lacks or gets wrong, as far as there are rewrites.

    It may modify or discard `module`. `requested` are further passes that the caller has asked for.
    """
    options = options_for(consumer, options)
    meshes = [op.operation for op in module.body.operations if op.operation.name == "sdy.mesh"]
    lacks_meshes = not all(map(options.is_exempt, meshes))
    was_unrolled = UNROLL_SHARD_MAPS.run(module, options) is not None
    UNPIN_BUFFERS.run(module, options)
    rewrites, *others = lowerings_for(consumer, *requested)
    run_together(module, [rewrites, *others], _before_emulation(consumer, options))
    # The user's rewrites have seen every op. From here on, they get only illegal ones.
    lowerings = [dataclasses.replace(rewrites, level=Level.USER_DECLARATION), *others]
    _emulate_and_lower(module, consumer, lowerings, options)
    for step in consumer._passes:
        changed = step.run(module, dataclasses.replace(options, lowerings=lowerings))
        module = changed or module
        if changed and isinstance(step, ModulePass):
            run_together(module, lowerings, _before_emulation(consumer, options))
            _emulate_and_lower(module, consumer, lowerings, options)
    for op in find_ops(module.operation) if consumer._rewrites else ():
        remove_attributes(op, [MADE_BY])
    if lacks_meshes or was_unrolled or isinstance(consumer, Engine):
        DROP_SHARDINGS.run(module, options)
    return module


def _before_emulation(consumer: Consumer, options: PassOptions) -> PassOptions:
    """Options that leave an op of a missing type to the emulation, which gives less code."""
    if consumer._types is None:
        return options
    return dataclasses.replace(
        options, is_legal=lambda op: options.is_legal(op) or can_emulate(op, options)
    )


def _emulate_and_lower(
    module: ir.Module, consumer: Consumer, lowerings: list[RewritePass], options: PassOptions
) -> None:
    """Emulates the missing types and rewrites the result, in turns, as each may need the other."""
    if consumer._types is None:
        return
    for _ in range(_MAX_ROUNDS):
        run_passes(module, EMULATE_TYPES, options)
        if not run_together(module, lowerings, _before_emulation(consumer, options)):
            return


def find_unsupported(
    module: ir.Module, consumer: Consumer, options: PassOptions
) -> list[Unsupported]:
    """What `consumer` cannot take in `module`, apart from the ops that `options` keep."""
    ops = visible_ops(module, options_for(consumer, options))
    return consumer._find_unsupported([op for op in ops if not options.is_kept(op)])


def find_leftovers(
    module: ir.Module, consumer: Consumer, options: PassOptions
) -> list[Unsupported]:
    """What `consumer` cannot take in a fitted module, after erasing dead code if that helps."""
    if not find_unsupported(module, consumer, options):
        return []
    erase_dead_code(module)
    return find_unsupported(module, consumer, options)


def erase_dead_code(module: ir.Module) -> None:
    """Erases the unused ops that have no effect, and the private functions that nothing calls."""
    erase_unused(module.operation)
    run_mlir_passes(module, "symbol-dce")


def build(
    module: ir.Module, engine: Engine, kernels: Declarations, *requested: RewritePass
) -> Program:
    """Fits `module` to `engine` and compiles it. It may modify `module`.

    The module's `main` must take and return plain tensors. An unsupported op is a ValueError.
    """
    options = PassOptions(kernels, assumes_one_device=True)
    module = fit(module, engine, options, *requested)
    for found in find_leftovers(module, engine, options)[:1]:
        raise engine._error(found)
    for function in functions_of(module):
        if not blocks(function):
            name = printable(symbol_of(function))
            raise ValueError(f"@{name} is only declared, and has no body to run")
    remove_attributes(module.operation, attribute_names(module.operation))
    raise_on_errors(mlir_diagnostics(module.operation))
    return engine._compile(module)
