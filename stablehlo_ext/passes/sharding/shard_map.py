"""Turns each shard_map into ops for one device, by unrolling its body over the devices."""

from __future__ import annotations

from stablehlo_ext._bindings import Value, ir, parent_of
from stablehlo_ext.attributes.literals import named_attribute
from stablehlo_ext.core.diagnostics import error_at
from stablehlo_ext.core.operations import CUSTOM_CALL, blocks, find_ops, key_of, terminator
from stablehlo_ext.passes.base import ModulePass, PassOptions
from stablehlo_ext.passes.driver import Candidate, Driver, Lookup, Rewrites
from stablehlo_ext.passes.editing import remove_attributes
from stablehlo_ext.passes.entry_function import functions_of
from stablehlo_ext.passes.sharding.collectives import COLLECTIVES
from stablehlo_ext.passes.sharding.hints import HINTS, SHARDING_ATTRIBUTES
from stablehlo_ext.passes.sharding.meshes import manual_tilings
from stablehlo_ext.passes.sharding.round_trip import (
    MANUAL,
    TO_GLOBAL,
    TO_LOCAL,
    import_manual_computations,
)
from stablehlo_ext.passes.sharding.unroller import (
    GSPMD_MARKERS,
    Unroller,
    marker_tiling,
    reached_from,
)
from stablehlo_ext.passes.upstream import run_mlir_passes

# The custom calls that stand for the start and the end of a shard_map.
MARKERS = (*GSPMD_MARKERS, TO_LOCAL, TO_GLOBAL)


def _unroll_shard_maps(module: ir.Module, options: PassOptions) -> ir.Module | None:
    def find(*keys: str) -> list[ir.Operation]:
        ops = find_ops(module.operation, {MANUAL, CUSTOM_CALL})
        return [op for op in ops if key_of(op) in keys and not options.is_exempt(op)]

    if not find(MANUAL, *MARKERS):
        return None
    markers = [op for op in find_ops(module.operation) if key_of(op) in (TO_LOCAL, TO_GLOBAL)]
    if markers and not any(map(options.is_exempt, markers)):
        import_manual_computations(module)
    _drop_shardings_in_reducers(module)
    # A shard_map inside another is unrolled with the outer one.
    manual = find(MANUAL)
    nested = {op for outer in manual for op in reached_from(outer)}
    _rewrite_each([op for op in manual if op not in nested], {MANUAL: _unroll})
    for function in functions_of(module) if find(*GSPMD_MARKERS) else ():
        if markers := [op for op in find_ops(function) if key_of(op) in GSPMD_MARKERS]:
            _unroll_function(function, markers)
    run_mlir_passes(module, "symbol-dce")
    return module


def _rewrite_each(ops: list[ir.Operation], rewrites: Rewrites) -> None:
    driver = Driver(Lookup((key, Candidate(rewrite)) for key, rewrite in rewrites.items()))
    for op in ops:
        driver.rewrite(op)


def _drop_shardings_in_reducers(module: ir.Module) -> None:
    """A reducer will be applied to whole tensors, which the shardings of its scalars do not fit.

    JAX writes such shardings in a shard_map over only some of a mesh's axes.
    """
    collectives = find_ops(module.operation, COLLECTIVES)
    inside = list(dict.fromkeys(op for outer in collectives for op in reached_from(outer)))
    for op in inside:
        remove_attributes(op, SHARDING_ATTRIBUTES)
    _rewrite_each([op for op in inside if key_of(op) in HINTS], HINTS)


def _unroll(op: ir.Operation) -> list[Value]:
    try:
        tilings = manual_tilings(op, "in_shardings") + manual_tilings(op, "out_shardings")
        count = max((int(tiling.tiles.max()) + 1 for tiling in tilings), default=1)
        return [values[0] for values in Unroller(count).results(op)]
    except (ValueError, TypeError) as error:
        raise error_at(
            op, "specialize", f"cannot write out this {MANUAL} for one device: {error}"
        ) from error


def _unroll_function(function: ir.Operation, markers: list[ir.Operation]) -> None:
    """Unrolls all of `function` in place, because GSPMD's markers enclose no region."""
    [body] = blocks(function)
    old, last = [op.operation for op in body.operations][:-1], terminator(body)
    try:
        partitions = named_attribute(parent_of(function) or function, "mhlo.num_partitions")
        counts = [marker_tiling(op, 1).tiles.size for op in markers]
        unroller = Unroller(max(getattr(partitions, "value", 1), *counts))
        with function.location, ir.InsertionPoint(old[0]):
            for op in old:
                unroller.emit(op)
    except (ValueError, TypeError) as error:
        raise error_at(
            markers[0], "specialize", f"cannot write out this shard_map for one device: {error}"
        ) from error
    for i, value in enumerate(last.operands):
        last.operands[i] = unroller.lookup(value)[0]
    for op in reversed(old):
        op.erase()


UNROLL_SHARD_MAPS = ModulePass(
    "unroll-shard-maps",
    "Repeats the body of each `shard_map` for each device, so that it runs on one.",
    _unroll_shard_maps,
)
