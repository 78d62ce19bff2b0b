"""What stands between a module and the reference interpreter or IREE, and what removes it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from stablehlo_ext._bindings import ir
from stablehlo_ext.core.context import enclosing_op
from stablehlo_ext.core.diagnostics import Diagnostic, DiagnosticError, has_errors
from stablehlo_ext.core.operations import CUSTOM_CALL, blocks, defined_values, find_ops, key_of
from stablehlo_ext.core.text import printable
from stablehlo_ext.engines.iree import check_iree_elements
from stablehlo_ext.engines.limits import check_runs_here
from stablehlo_ext.engines.quantized import check_storage, storage_type
from stablehlo_ext.formats.artifacts import is_vhlo
from stablehlo_ext.kernels import KERNELS
from stablehlo_ext.ops.symbols import Symbols, symbol_of
from stablehlo_ext.rewrites.declared import Kernels
from stablehlo_ext.rewrites.driver import Rewrite, Rewrites, rewrite, run_passes
from stablehlo_ext.rewrites.entry import argument_roles, functions_of, make_only_public
from stablehlo_ext.rewrites.normalize import SHAPE_ASSERTION
from stablehlo_ext.rewrites.one_device import ONE_DEVICE, one_device_rules
from stablehlo_ext.rewrites.producers import convert_to_stablehlo
from stablehlo_ext.rewrites.shard_map import MANUAL, MARKERS
from stablehlo_ext.rewrites.weights import CONSTANT, is_dense
from stablehlo_ext.transforms.decompose import FOR_IREE, all_rules
from stablehlo_ext.transforms.programs import collectives
from stablehlo_ext.transforms.verify import diagnose, diagnose_calls
from stablehlo_ext.types.dims import is_dynamic

_BOTH = "the interpreter and IREE"
_BY_EVALUATE = "sx.evaluate or sx.compile, or --evaluate"
_MAX_NAMED = 12


class Obstacle(NamedTuple):
    """`is_automatic` says that `evaluate` and `compile` remove it unasked."""

    what: str
    stops: str
    fix: str
    is_automatic: bool = False


def listing(names: Sequence[str], most: int = _MAX_NAMED) -> str:
    more = f" and {len(names) - most} more" * (len(names) > most)
    return ", ".join(map(printable, names[:most])) + more


def find_obstacles(
    module: ir.Module, main: ir.Operation | None, size_names: Sequence[str], kernels: Kernels
) -> Iterator[Obstacle]:
    """It uses `module` up."""
    if is_vhlo(module):
        yield Obstacle(
            "VHLO", _BOTH, "read it with sx.load or sx.parse, or --stablehlo-deserialize"
        )
        return
    if errors := _errors(module, kernels):
        more = f" (and {len(errors) - 1} more)" * (len(errors) > 1)
        yield Obstacle(f"{errors[0]}{more}", _BOTH, "mend what sx.diagnose(module) lists")
        return
    if main is None:
        yield Obstacle("no entry function", _BOTH, "name one with entry=, or --entry")
    else:
        if "platform" in argument_roles(main):
            fix = "pass platform_index=N to each step, or --platform-index=N"
            yield Obstacle("code for several platforms", _BOTH, fix)
        if Symbols().is_recursive(main):
            yield Obstacle("a recursive call", _BOTH, "write it as a loop")
        make_only_public(module, main)
        run_passes(module, "symbol-dce")
    ops = find_ops(module.operation)
    types = {value.type for op in ops for value in defined_values(op)}
    if any(map(is_dynamic, types)):
        yield Obstacle("dynamic shapes", "the interpreter", _specializing(size_names), True)
    if is_quantized := any(map(storage_type, types)):
        yield Obstacle("quantized types", _BOTH, _BY_EVALUATE, True)
    try:
        (check_storage if is_quantized else check_iree_elements)(ops)
    except DiagnosticError as error:
        stops, fix = (
            (_BOTH, "use signed storage") if is_quantized else ("IREE", "use the interpreter")
        )
        yield Obstacle(str(error).partition(";")[0], stops, fix)
    if elided := sum(op.name == CONSTANT and not is_dense(op) for op in ops):
        yield Obstacle(f"elided weights, in {elided} constants", _BOTH, "save it with its weights")
    if declared := [f"@{symbol_of(f)}" for f in functions_of(module) if not blocks(f)]:
        yield Obstacle(f"no body for {listing(declared)}", _BOTH, "define it in the module")
    yield from _op_obstacles(module, kernels)


def _errors(module: ir.Module, kernels: Kernels) -> list[Diagnostic]:
    """A call that does not fit a built-in declaration counts, as `decompose` refuses it."""
    calls = find_ops(module.operation, {CUSTOM_CALL})
    untupled = [
        op for op in calls if not any(isinstance(t, ir.TupleType) for t in op.results.types)
    ]
    found = diagnose(module, kernels=kernels)
    found = found if has_errors(found) else diagnose_calls(untupled, kernels=[*KERNELS, *kernels])
    return [diagnostic for diagnostic in found if diagnostic.severity == "error"]


def _specializing(names: Sequence[str]) -> str:
    if not names:
        return "sx.specialize(module, arg_types), or --specialize=TYPES"
    mapping, words = ", ".join(f'"{n}": N' for n in names), ",".join(f"{n}=N" for n in names)
    return f"sx.specialize(module, sizes={{{mapping}}}), or --sizes={words}"


def _op_obstacles(module: ir.Module, kernels: Kernels) -> Iterator[Obstacle]:
    before = dict.fromkeys(map(key_of, find_ops(module.operation)))
    try:
        foreign = sorted({op.name for op in convert_to_stablehlo(module)[1]})
    except ValueError as error:
        foreign = [str(error)]
    if foreign:
        yield Obstacle(listing(foreign), _BOTH, "lower it to StableHLO with its producer's tools")
        return
    rewrite(module, collectives(module))
    first = {key_of(op): op for op in reversed(find_ops(module.operation))}
    rules = {**FOR_IREE, **all_rules(kernels)}
    removed = {key for key in first if key in rules and not key.startswith("stablehlo.")}
    if shard_maps := first.keys() & {MANUAL, *MARKERS}:
        removed |= shard_maps | (first.keys() & ONE_DEVICE.keys())
    lasting = {key: _lasting(op) for key, op in sorted(first.items()) if key != SHAPE_ASSERTION}
    gone = before.keys() - first.keys()
    removed |= {key for key in gone if key in ONE_DEVICE or not key.startswith("stablehlo.")}
    removed |= _replaced(module, {key: rules[key] for key in first.keys() & rules.keys() - removed})
    # `decompose` keeps these, unless the module says that it is for one device.
    kept = set() if shard_maps or one_device_rules(module) else removed & ONE_DEVICE.keys()
    if kept:
        yield Obstacle(listing(sorted(kept)), _BOTH, _BY_EVALUATE, True)
    removed -= kept
    has_assertions = SHAPE_ASSERTION in first
    if removed or has_assertions:
        options = ", drop_shape_assertions=True" * has_assertions + ", kernels=..." * bool(kernels)
        fix = f"sx.decompose(module{options}), or --decompose"
        fix += " --drop-shape-assertions" * has_assertions
        names = [*sorted(removed), *[SHAPE_ASSERTION] * has_assertions]
        yield Obstacle(listing(names), "the interpreter or IREE", fix, True)
    yield from (found for key, found in lasting.items() if found and key not in removed | kept)


def _lasting(op: ir.Operation) -> Obstacle | None:
    """What no rewrite removes."""
    name = printable(key_of(op))
    try:
        check_runs_here([op] if op.name != "func.func" else [], "")
    except DiagnosticError as error:
        cause = error.diagnostics[0].message.rpartition(": ")[2]
        return Obstacle(f"{name}: {cause}", _BOTH, "take it out of the program")
    if op.name == CUSTOM_CALL:
        fix = "declare an sx.Kernel with a decompose method, and pass it in kernels=, or --load"
        return Obstacle(f"{name}, which has no decomposition", _BOTH, fix)
    if op.name == "stablehlo.rng":
        return Obstacle(name, _BOTH, 'use engine="xla"')
    return None


def _replaced(module: ir.Module, rules: Rewrites) -> set[str]:
    """Most rules are for only some forms of their op, so each is tried."""
    found = set[str]()

    def trying(rule: Rewrite) -> Rewrite:
        def tried(op: ir.Operation) -> None:
            if op.name not in found:
                found.add(op.name)
                with contextlib.suppress(ValueError):  # `decompose` will say why it cannot.
                    if rule(op) is None or find_ops(enclosing_op(), {op.name}):
                        found.remove(op.name)

        return tried

    rewrite(module, {key: trying(rule) for key, rule in rules.items()})
    return found
