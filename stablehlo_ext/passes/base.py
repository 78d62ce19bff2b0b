"""What a pass is, and how a list of passes runs."""

from __future__ import annotations

import abc
import dataclasses
import enum
import functools
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence

from stablehlo_ext._bindings import ir
from stablehlo_ext.core.operations import CUSTOM_CALL, find_ops, target_of
from stablehlo_ext.declarations.registry import Declarations
from stablehlo_ext.ops.symbols import CALLERS, callee_names, symbol_of
from stablehlo_ext.passes.driver import (
    COMPOSITE,
    Candidate,
    Driver,
    FailureHandler,
    Lookup,
    Predicate,
    Rewrites,
)
from stablehlo_ext.passes.entry_function import functions_of
from stablehlo_ext.passes.instrumentation import observe


def _never(op: ir.Operation) -> bool:
    return False


@dataclasses.dataclass(frozen=True)
class PassOptions:
    """What the caller of a transform has asked for. With the defaults, a pass rewrites all it can.

    Attributes:
      kernels: The user's declarations, by target. No built-in rewrite touches their calls.
      is_kept: Whether an op is exempt from every rewrite.
      is_legal: Whether the consumer supports an op, which exempts it from general rewrites.
      keeps_composites_whole: Whether the decomposition of a legal composite is left as it is.
      assumes_one_device: Whether a module that gives no device count is taken to run on one.
      element_types: MLIR's names of the consumer's element types, in which others are emulated.
      signature_types: Further element types that may stay in a public function's signature.
      may_emulate: Whether an op may be computed in emulated types.
      lowerings: The passes that rewrite the illegal ops which another pass creates.
      on_failure: Receives the error of a failed rewrite, in place of the caller.
    """

    kernels: Declarations = dataclasses.field(default_factory=dict)
    is_kept: Predicate = _never
    is_legal: Predicate = _never
    keeps_composites_whole: bool = False
    assumes_one_device: bool = False
    element_types: frozenset[str] = frozenset({"f32", "i32", "i1"})
    signature_types: frozenset[str] = frozenset()
    may_emulate: Predicate = lambda op: True
    lowerings: Sequence[RewritePass] = ()
    on_failure: FailureHandler | None = None

    def is_declared(self, op: ir.Operation) -> bool:
        """Whether `op` is a call that the user has declared."""
        return bool(self.kernels) and op.name == CUSTOM_CALL and target_of(op) in self.kernels

    def is_exempt(self, op: ir.Operation) -> bool:
        """Whether the general passes must leave `op` alone."""
        return self.is_legal(op) or self.is_kept(op) or self.is_declared(op)


@dataclasses.dataclass(frozen=True)
class Pass(abc.ABC):
    """A named change to a module. The opt tool runs it alone as `--sx-NAME`."""

    name: str
    description: str

    @abc.abstractmethod
    def run(self, module: ir.Module, options: PassOptions) -> ir.Module | None:
        """Returns the changed module, or None if nothing changed.

        It may change `module` in place and return it. If it returns another, discard `module`.
        """


@dataclasses.dataclass(frozen=True)
class ModulePass(Pass):
    """A pass that is one function of the whole module."""

    function: Callable[[ir.Module, PassOptions], ir.Module | None]

    def run(self, module: ir.Module, options: PassOptions) -> ir.Module | None:
        return observe(self.name, module, lambda: self.function(module, options))


class Level(enum.IntEnum):
    """Whose rewrites a pass holds. For one op, those of the lowest level are tried first."""

    USER_REWRITE = enum.auto()  # For every op that it names.
    USER_DECLARATION = enum.auto()  # For illegal calls.
    CONSUMER = enum.auto()  # For every op that it names, unless the user has declared it.
    GENERAL = enum.auto()  # For illegal ops, unless the user has declared them.


@dataclasses.dataclass(frozen=True)
class RewritePass(Pass):
    """A pass that is a table of rewrites, or a function that builds the table.

    A rewrite is not tried on an op of the same name that it has made, unless `is_recursive`.
    """

    rewrites: Rewrites | Callable[[ir.Module, PassOptions], Rewrites]
    level: Level = Level.GENERAL
    is_recursive: bool = False

    def table(self, module: ir.Module, options: PassOptions) -> Rewrites:
        """The rewrites that this pass has for `module`."""
        return self.rewrites(module, options) if callable(self.rewrites) else self.rewrites

    def run(self, module: ir.Module, options: PassOptions) -> ir.Module | None:
        return run_together(module, [self], options)


def run_passes(module: ir.Module, passes: Iterable[Pass], options: PassOptions) -> ir.Module:
    """Runs `passes` in order, and returns the result. It may modify or discard `module`."""
    for step in passes:
        module = step.run(module, options) or module
    return module


def run_together(
    module: ir.Module, passes: Sequence[RewritePass], options: PassOptions
) -> ir.Module | None:
    """Runs `passes` in order on `module`, in place. Returns it, or None if no op was replaced.

    They share one lookup, so that an op which one of them creates is rewritten by any other. Each
    op of the module belongs to the pass whose rewrite is the first to be tried on it.
    """
    lookup = lookup_for(module, passes, options)
    own = lookup_for(module, passes, dataclasses.replace(options, lowerings=()))
    driver, visited, is_changed = Driver(lookup, options.on_failure), set[str | None](), False

    def run(ops: Sequence[ir.Operation]) -> ir.Module | None:
        replaced = [driver.rewrite(op) for op in ops]
        return module if any(replaced) else None

    # A rewrite may add functions, which get a round of their own.
    while symbols := _top_level_symbols(module, options) - visited:
        visited |= symbols
        ops = _ops_by_pass(module, symbols, own)
        for step in passes:
            if step.name in ops and observe(
                step.name, module, functools.partial(run, ops[step.name])
            ):
                # The other lists may hold ops from the regions of a replaced op.
                ops, is_changed = _ops_by_pass(module, symbols, own), True
        driver.erase_orphans(module)
    return module if is_changed else None


def lookup_for(module: ir.Module, passes: Sequence[RewritePass], options: PassOptions) -> Lookup:
    """The lookup of `passes`, and then of `options.lowerings`."""
    entries, owners = list[tuple[str, Candidate]](), dict[tuple[str, Level], str]()
    for step in passes:
        for key, candidate in _candidates(module, step, options):
            owner = owners.setdefault((key, step.level), step.name)
            if owner != step.name and step.level >= Level.CONSUMER:
                raise ValueError(f"the passes {owner} and {step.name} both rewrite {key}")
            entries.append((key, candidate))
    for step in options.lowerings:
        entries += _candidates(module, step, options)
    return Lookup(entries)


def _candidates(
    module: ir.Module, step: RewritePass, options: PassOptions
) -> Iterator[tuple[str, Candidate]]:
    needs_illegal_op = step.level in (Level.USER_DECLARATION, Level.GENERAL)

    def applies(op: ir.Operation) -> bool:
        return not (
            (needs_illegal_op and options.is_legal(op))
            or options.is_kept(op)
            or (step.level >= Level.CONSUMER and options.is_declared(op))
        )

    # A function that is listed under several keys is one candidate, as the driver compares
    # candidates by identity to keep a rewrite from its own output.
    candidate = functools.cache(
        lambda function: Candidate(function, step.name, step.level, applies, step.is_recursive)
    )
    return ((key, candidate(function)) for key, function in step.table(module, options).items())


def _symbol(op: ir.Operation) -> str | None:
    return symbol_of(op) if op.name == "func.func" else None


def _top_level_symbols(module: ir.Module, options: PassOptions) -> set[str | None]:
    """The functions to rewrite, by name. None stands for the module's other ops."""
    symbols = {_symbol(op.operation) for op in module.body.operations}
    return symbols - opaque_functions(module, options)


def visible_ops(module: ir.Module, options: PassOptions) -> list[ir.Operation]:
    """The ops that the consumer has to support: all but those of opaque functions."""
    return _ops_in(module, _top_level_symbols(module, options), None)


def _ops_in(
    module: ir.Module, symbols: Container[str | None], names: Container[str] | None
) -> list[ir.Operation]:
    roots = [op.operation for op in module.body.operations]
    return [op for root in roots if _symbol(root) in symbols for op in find_ops(root, names)]


def _ops_by_pass(
    module: ir.Module, symbols: Container[str | None], lookup: Lookup
) -> dict[str, list[ir.Operation]]:
    found: dict[str, list[ir.Operation]] = {}
    for op in _ops_in(module, symbols, lookup.op_names):
        if candidates := lookup.candidates(op):
            found.setdefault(candidates[0].pass_name, []).append(op)
    return found


def opaque_functions(module: ir.Module, options: PassOptions) -> set[str]:
    """The names of the functions that only composites which stay whole can reach."""
    if not options.keeps_composites_whole:
        return set()
    decompositions, calls, callees = list[str](), dict[str, list[str]](), dict[str, list[str]]()
    for function in functions_of(module):
        name = symbol_of(function)
        calls[name], callees[name] = [], []
        for op in find_ops(function, CALLERS):
            stays_whole = op.name == COMPOSITE and options.is_exempt(op)
            (decompositions if stays_whole else calls[name]).extend(callee_names(op))
            callees[name] += callee_names(op)
    inside = _reachable(decompositions, callees)
    return inside - _reachable(calls.keys() - inside, calls)


def _reachable(roots: Iterable[str], edges: Mapping[str, Iterable[str]]) -> set[str]:
    pending, reached = list(roots), set[str]()
    while pending:
        if (name := pending.pop()) not in reached:
            reached.add(name)
            pending += edges.get(name, ())
    return reached
