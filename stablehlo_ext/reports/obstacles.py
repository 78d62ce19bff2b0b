"""What a consumer lacks in a module, and what removes it.

The answers come from the consumers themselves: a copy of the module is fitted as `decompose` and
`evaluate` would fit it, and what they would reject afterwards is listed.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from stablehlo_ext._bindings import ir
from stablehlo_ext.consumers.built_in import CONSUMERS
from stablehlo_ext.consumers.consumer import Consumer, Unsupported
from stablehlo_ext.consumers.engine import Engine
from stablehlo_ext.consumers.fitting import erase_dead_code, find_unsupported, fit, options_for
from stablehlo_ext.consumers.interpreter.run import INTERPRETER
from stablehlo_ext.consumers.iree.run import IREE
from stablehlo_ext.consumers.quantization import storage_type
from stablehlo_ext.consumers.xla.run import XLA
from stablehlo_ext.core.diagnostics import Diagnostic, has_errors
from stablehlo_ext.core.escaping import printable
from stablehlo_ext.core.operations import CUSTOM_CALL, blocks, defined_values, find_ops
from stablehlo_ext.declarations.registry import Declarations
from stablehlo_ext.formats.artifacts import is_vhlo
from stablehlo_ext.kernels import KERNELS
from stablehlo_ext.ops.symbols import Symbols, is_public, signature_of, symbol_of
from stablehlo_ext.passes.base import PassOptions
from stablehlo_ext.passes.branches import FOLD_BRANCHES
from stablehlo_ext.passes.callbacks import is_callback
from stablehlo_ext.passes.constants import CONSTANT, is_dense
from stablehlo_ext.passes.driver import name_of
from stablehlo_ext.passes.entry_function import (
    argument_roles,
    choose_platform,
    functions_of,
    make_only_public,
)
from stablehlo_ext.passes.legalize.to_stablehlo import unconvertible_ops
from stablehlo_ext.passes.shape_assertions import DROP_SHAPE_ASSERTIONS, SHAPE_ASSERTION
from stablehlo_ext.passes.sharding.one_device import FOLD_COLLECTIVES, ONE_DEVICE
from stablehlo_ext.passes.sharding.round_trip import MANUAL
from stablehlo_ext.passes.sharding.shard_map import MARKERS
from stablehlo_ext.passes.tensor_rewrites import is_dynamic_op
from stablehlo_ext.passes.upstream import run_mlir_passes
from stablehlo_ext.transforms.decompose import legalize_dialects
from stablehlo_ext.transforms.verify import diagnose, diagnose_calls, verified
from stablehlo_ext.types.dims import is_dynamic

_BOTH = "the interpreter and IREE"
_BY_EVALUATE = "sx.evaluate or sx.compile, or --evaluate"
_MAX_NAMED = 12


class Obstacle(NamedTuple):
    """One reason why a consumer cannot take a module.

    `is_automatic` says that `evaluate` and `compile` remove it unasked or, in the summary for one
    consumer, that `decompose` does.
    """

    what: str
    stops: str
    fix: str
    is_automatic: bool = False


def listing(names: Sequence[str], most: int = _MAX_NAMED) -> str:
    """Joins the first `most` names, and counts the others."""
    more = f" and {len(names) - most} more" * (len(names) > most)
    return ", ".join(map(printable, names[:most])) + more


def find_obstacles(
    module: ir.Module,
    main: ir.Operation | None,
    size_names: Sequence[str],
    kernels: Declarations,
    consumer: Consumer | None,
    has_chosen_entry: bool,
    platform_index: int | None,
) -> Iterator[Obstacle]:
    """Yields each reason why `consumer`, or else the interpreter or IREE, cannot take `module`.

    It modifies `module`, so pass a copy.
    """
    stops = _BOTH if consumer is None else consumer.name
    if is_vhlo(module):
        yield Obstacle(
            "VHLO", stops, "read it with sx.load or sx.parse, or --stablehlo-deserialize"
        )
        return
    if errors := _errors(module, kernels, consumer):
        more = f" (and {len(errors) - 1} more)" * (len(errors) > 1)
        yield Obstacle(f"{errors[0]}{more}", stops, "mend what sx.diagnose(module) lists")
        return
    if main is not None and platform_index is not None:
        choose_platform(module, main, platform_index)
        FOLD_BRANCHES.run(module, PassOptions())
    if consumer is None or isinstance(consumer, Engine):
        yield from (Obstacle(what, stops, fix) for what, fix in _cannot_run(module, main))
    elif main is not None and has_chosen_entry:  # As `decompose` does.
        _drop_unused_functions(module, main)
    if consumer is None:
        yield from _for_the_engines(module, size_names, kernels)
    else:
        yield from _for_consumer(module, consumer, kernels)


def _errors(
    module: ir.Module, kernels: Declarations, consumer: Consumer | None
) -> list[Diagnostic]:
    """The verifier's errors, or else those of the built-in calls that `decompose` would reject."""
    found = diagnose(module, kernels=kernels.values())
    if not has_errors(found):
        calls = [
            op
            for op in find_ops(module.operation, {CUSTOM_CALL})
            if not any(isinstance(t, ir.TupleType) for t in op.results.types)
        ]
        # For one consumer, the trial finds these, and only among the calls that it lacks.
        found = [] if consumer else diagnose_calls(calls, kernels=[*KERNELS, *kernels.values()])
    return [diagnostic for diagnostic in found if diagnostic.severity == "error"]


def _drop_unused_functions(module: ir.Module, main: ir.Operation) -> None:
    make_only_public(module, main)
    run_mlir_passes(module, "symbol-dce")


def _cannot_run(module: ir.Module, main: ir.Operation | None) -> Iterator[tuple[str, str]]:
    """Yields what keeps any engine from running `main`, with the fix. Modifies `module`."""
    if main is None:
        yield "no entry function", "name one with entry=, or --entry"
    else:
        if "platform" in argument_roles(main):
            fix = "pass platform_index=N to each step, or --platform-index=N"
            yield "code for several platforms", fix
        if Symbols().is_recursive(main):
            yield "a recursive call", "write it as a loop"
        _drop_unused_functions(module, main)
    if elided := sum(not is_dense(op) for op in find_ops(module.operation, {CONSTANT})):
        yield f"elided weights, in {elided} constants", "save it with its weights"
    if declared := [f"@{symbol_of(f)}" for f in functions_of(module) if not blocks(f)]:
        yield f"no body for {listing(declared)}", "define it in the module"


class _Trial:
    """Fits a module to a consumer, and records what was unsupported before and which rewrites fail.

    It reads what it needs of an op at once, because the op may be erased later.
    """

    def __init__(self, module: ir.Module, consumer: Consumer, kernels: Declarations) -> None:
        self.options = PassOptions(kernels, assumes_one_device=True, on_failure=self._record)
        self.before = [found.name for found in find_unsupported(module, consumer, self.options)]
        self.failures: dict[str, str] = {}
        self.fails_when_static = set[str]()
        legalize_dialects(module, options_for(consumer, self.options))
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            self.module = fit(module, consumer, self.options, DROP_SHAPE_ASSERTIONS)
        erase_dead_code(verified(self.module))

    def _record(self, op: ir.Operation, error: ValueError) -> None:
        self.failures.setdefault(printable(name_of(op)), _message(error))
        if not is_dynamic_op(op):
            self.fails_when_static.add(printable(name_of(op)))

    def left_for(self, consumer: Consumer) -> dict[str, Unsupported]:
        return {
            found.name: found for found in find_unsupported(self.module, consumer, self.options)
        }


def _message(error: ValueError) -> str:
    diagnostics = getattr(error, "diagnostics", None)
    return str(diagnostics[0].message if diagnostics else error)


def _failed_pass(error: ValueError, stops: str) -> Obstacle:
    what, _, fix = _message(error).partition("; ")
    return Obstacle(what, stops, fix or "take it out of the program")


def _for_consumer(
    module: ir.Module, consumer: Consumer, kernels: Declarations
) -> Iterator[Obstacle]:
    signatures = _public_types(module)
    try:
        trial = _Trial(module, consumer, kernels)
    except ValueError as error:
        yield _failed_pass(error, consumer.name)
        return
    left = trial.left_for(consumer)
    argument = f'"{consumer.name}"' if CONSUMERS.get(consumer.name) is consumer else "..."
    for name in [name for name in trial.before if name not in left and name not in trial.failures]:
        fix = _decomposing(kernels, name == SHAPE_ASSERTION, f", consumer={argument}")
        yield Obstacle(name, consumer.name, f"{fix} --consumer={consumer.name}", True)
    for place, new in _public_types(trial.module).items():
        if (old := signatures.get(place, new)) != new:
            fix = _decomposing(kernels, False, f", consumer={argument}")
            what = f"{place} changes from {old} to {new}"
            yield Obstacle(what, consumer.name, f"{fix} --consumer={consumer.name}", True)
    for name, found in left.items():
        if is_callback(name):
            yield _host_callback(name, consumer.name)
        elif name not in trial.failures:
            what = name if name in trial.before else f"{name}, which a rewrite creates"
            is_undeclared = name.startswith("@") and name[1:] not in kernels
            fix = "give the consumer a rewrite for it" + ", or declare it" * is_undeclared
            yield Obstacle(f"{what}: {found.cause}" if found.cause else what, consumer.name, fix)
    for name, message in trial.failures.items():
        yield Obstacle(f"{name}: {message}", consumer.name, "mend the op, or its rewrite")


def _public_types(module: ir.Module) -> dict[str, ir.Type]:
    """The type of each argument and result of a public function, by a description of its place."""
    return {
        f"{side} {i} of @{printable(symbol_of(function))}": type
        for function in filter(is_public, functions_of(module))
        for signature in [signature_of(function)]
        for side, types in (("argument", signature.inputs), ("result", signature.results))
        for i, type in enumerate(types)
    }


def _decomposing(kernels: Declarations, drops_assertions: bool, consumer: str = "") -> str:
    options = consumer + ", drop_shape_assertions=True" * drops_assertions
    options += ", kernels=..." * bool(kernels)
    flags = "--decompose" + " --drop-shape-assertions" * drops_assertions
    return f"sx.decompose(module{options}), or {flags}"


def _for_the_engines(
    module: ir.Module, size_names: Sequence[str], kernels: Declarations
) -> Iterator[Obstacle]:
    """One trial serves both engines, as IREE lacks every op that the interpreter lacks."""
    ops = find_ops(module.operation)
    types = {value.type for op in ops for value in defined_values(op)}
    if any(map(is_dynamic, types)):
        yield Obstacle("dynamic shapes", "the interpreter", _specializing(size_names), True)
    if any(map(storage_type, types)):
        yield Obstacle("quantized types", _BOTH, _BY_EVALUATE, True)
    illegal = {printable(name_of(op)) for op in ops if not IREE.supports(op)}
    has_shard_map = not illegal.isdisjoint([MANUAL, *MARKERS])
    # With no consumer, `decompose` folds collectives only if the module says it is for one device.
    folds_collectives = has_shard_map or FOLD_COLLECTIVES.table(module, PassOptions())
    try:
        trial = _Trial(module, IREE, kernels)
    except ValueError as error:
        yield _failed_pass(error, _BOTH)
        return
    if foreign := sorted({op.name for op in unconvertible_ops(trial.module)}):
        yield Obstacle(listing(foreign), _BOTH, "lower it to StableHLO with its producer's tools")
        return
    on_interpreter, on_iree = trial.left_for(INTERPRETER), trial.left_for(IREE)
    # `evaluate` specializes first, so it gets past a rewrite that needs static shapes.
    needs_static = trial.failures.keys() - trial.fails_when_static
    left = {n: found for n, found in (on_iree | on_interpreter).items() if n not in needs_static}
    removed = illegal - left.keys()
    if collectives := set() if folds_collectives else removed & ONE_DEVICE.keys():
        yield Obstacle(listing(sorted(collectives)), _BOTH, _BY_EVALUATE, True)
    if names := sorted(removed - collectives, key=lambda name: (name == SHAPE_ASSERTION, name)):
        fix = _decomposing(kernels, SHAPE_ASSERTION in names)
        yield Obstacle(listing(names), "the interpreter or IREE", fix, True)
    for name, found in sorted(left.items()):
        if name not in on_iree:
            yield Obstacle(name, "the interpreter", 'use engine="iree"')
        elif name not in on_interpreter:
            yield Obstacle(name, "IREE", "use the interpreter")
        else:
            yield _on_neither_engine(found, trial.failures.get(name, found.cause))


def _on_neither_engine(found: Unsupported, cause: str) -> Obstacle:
    if is_callback(found.name):
        return _host_callback(found.name, _BOTH)
    if cause:
        return Obstacle(f"{found.name}: {cause}", _BOTH, "take it out of the program")
    if found.name.startswith("@"):
        fix = "declare an sx.Kernel with a decompose method, and pass it in kernels=, or --load"
        return Obstacle(f"{found.name}, which has no decomposition", _BOTH, fix)
    runs_on_xla = not XLA._find_unsupported(found.ops)
    return Obstacle(
        found.name, _BOTH, 'use engine="xla"' if runs_on_xla else "take it out of the program"
    )


def _host_callback(name: str, stops: str) -> Obstacle:
    what = f"{name}: a host callback, which gives NaN, or 0 in other types, once it is dropped"
    fix = "sx.decompose(module, drop_callbacks=True), or --decompose --drop-callbacks"
    return Obstacle(what, stops, fix)


def _specializing(names: Sequence[str]) -> str:
    if not names:
        return "sx.specialize(module, arg_types), or --specialize=TYPES"
    mapping, words = ", ".join(f'"{n}": N' for n in names), ",".join(f"{n}=N" for n in names)
    return f"sx.specialize(module, sizes={{{mapping}}}), or --sizes={words}"
