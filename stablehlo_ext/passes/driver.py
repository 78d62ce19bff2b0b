"""The one loop that applies rewrites to ops."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeAlias

from stablehlo_ext._bindings import Value, ir
from stablehlo_ext.core.diagnostics import VerificationError, error_at
from stablehlo_ext.core.escaping import printable
from stablehlo_ext.core.operations import CUSTOM_CALL, find_ops, key_of
from stablehlo_ext.core.rollback import erase_unused, transaction
from stablehlo_ext.ops.shape_operands import cast
from stablehlo_ext.ops.symbols import CALLERS, Symbols, callee_names, is_public, symbol_of

# A rewrite runs at an insertion point just before its op, with the op's location. It returns the
# values that replace the op's results. If it returns None the op stays, perhaps edited in place.
Rewrite: TypeAlias = Callable[[ir.Operation], Sequence[Value] | None]
# Rewrites by key: an op's name, a custom call's `@target`, or a `composite_key`.
Rewrites: TypeAlias = Mapping[str, Rewrite]
Predicate: TypeAlias = Callable[[ir.Operation], bool]
FailureHandler: TypeAlias = Callable[[ir.Operation, ValueError], None]

COMPOSITE = "stablehlo.composite"
_MAX_DEPTH = 40


def composite_key(name: str) -> str:
    """The key of the composites with this name."""
    return f"{COMPOSITE} {name}"


def keys_of(op: ir.Operation) -> tuple[str, ...]:
    """The keys under which a table may list `op`, the most specific first."""
    if (name := op.name) == COMPOSITE:
        return composite_key(name_of(op)), name
    return (key_of(op), name) if name == CUSTOM_CALL else (name,)


def name_of(op: ir.Operation) -> str:
    """What users call `op`: a custom call's `@target`, a composite's own name, or the op's name."""
    if op.name == COMPOSITE:
        return ir.StringAttr(op.attributes["name"]).value_bytes.decode(errors="surrogateescape")
    return key_of(op)


@dataclasses.dataclass(frozen=True)
class Candidate:
    """A rewrite that may be tried on the ops for which `applies` is true."""

    rewrite: Rewrite
    pass_name: str = ""
    priority: int = 0  # The lowest is tried first.
    applies: Predicate = lambda op: True
    is_recursive: bool = False  # Whether it is tried on an op that it made, of the same name.


class Lookup:
    """Decides which rewrites an op gets, and in which order."""

    def __init__(self, entries: Iterable[tuple[str, Candidate]]) -> None:
        self._table: dict[str, list[Candidate]] = {}
        for key, candidate in entries:
            self._table.setdefault(key, []).append(candidate)
        self.op_names = {
            CUSTOM_CALL if key.startswith("@") else key.partition(" ")[0] for key in self._table
        }

    @classmethod
    def of(cls, rewrites: Rewrites, *, is_recursive: bool = False) -> Lookup:
        """The lookup of one table."""
        return cls((k, Candidate(f, is_recursive=is_recursive)) for k, f in rewrites.items())

    def candidates(self, op: ir.Operation) -> list[Candidate]:
        """The rewrites to try on `op`, until one of them replaces it."""
        found = [c for key in keys_of(op) for c in self._table.get(key, ()) if c.applies(op)]
        return sorted(found, key=lambda candidate: candidate.priority)


class Driver:
    """Applies a lookup's rewrites to ops, and then to the ops that those rewrites create."""

    def __init__(self, lookup: Lookup, on_failure: FailureHandler | None = None) -> None:
        self._lookup, self._on_failure = lookup, on_failure
        self._symbols, self._callees = Symbols(), set[ir.Operation | None]()

    def rewrite(self, op: ir.Operation) -> bool:
        """Rewrites `op`, and returns whether it was replaced and erased.

        A failed rewrite leaves `op` in place. Its error goes to `on_failure`, or else is raised.
        """
        try:
            return self._rewrite(op, [], None)
        except ValueError as error:
            if self._on_failure is None:
                raise
            self._on_failure(op, error)
            return False

    def _rewrite(self, op: ir.Operation, history: Sequence[str], maker: Candidate | None) -> bool:
        """`history` names the ops whose rewrites led to `op`. `maker` is the last such rewrite."""
        name = name_of(op)
        for candidate in self._lookup.candidates(op):
            if candidate is maker and name == history[-1] and not candidate.is_recursive:
                continue
            if len(history) == _MAX_DEPTH:
                raise _cycle_error(op, history)
            with transaction(op.location, ir.InsertionPoint(op)) as scratch:
                values = candidate.rewrite(op)
                pairs = [] if values is None else zip(op.results, values, strict=True)
                casts = [cast(new, old.type) for old, new in pairs]
                replacements = self.rewrite_created(scratch, casts, [*history, name], candidate)
            if values is not None:
                self._replace(op, replacements)
                return True
        return False

    def rewrite_created(
        self,
        scratch: ir.Operation,
        values: Sequence[Value],
        history: Sequence[str] = (),
        maker: Candidate | None = None,
    ) -> list[Value]:
        """Erases the dead ops of a transaction, and rewrites the rest.

        Returns what `values` have become.
        """
        user = ir.Operation.create("stablehlo.return", operands=list(values))
        erase_unused(scratch)
        for op in find_ops(scratch, self._lookup.op_names):
            if op not in (user, scratch):
                self._rewrite(op, history, maker)
        replacements: list[Value] = list(user.operands)
        user.erase()
        return replacements

    def _replace(self, op: ir.Operation, values: Sequence[Value]) -> None:
        for old, new in zip(op.results, values, strict=True):
            old.replace_all_uses_with(new)
        if op.name in CALLERS:
            # JAX leaves the bodies of its pseudo-ops public.
            is_from_jax = key_of(op).startswith(("@stablehlo.", "@ApproxTopK"))
            callees = filter(None, (self._symbols.lookup(op, name) for name in callee_names(op)))
            self._callees.update(f for f in callees if is_from_jax or not is_public(f))
        op.erase()

    def erase_orphans(self, module: ir.Module) -> None:
        """Erases the functions that only the replaced ops referred to."""
        orphans = self._callees
        for call in find_ops(module.operation, CALLERS) if orphans else ():
            orphans.difference_update(self._symbols.lookup(call, n) for n in callee_names(call))
        for function in orphans:
            if function is not None and symbol_of(function) != "main":
                function.erase()
        self._symbols, self._callees = Symbols(), set()


def _cycle_error(op: ir.Operation, history: Sequence[str]) -> VerificationError:
    name, *others = map(printable, dict.fromkeys(history[_MAX_DEPTH // 2 :]))
    through = f", by way of {', '.join(others)}" if others else ""
    return error_at(op, "decompose", f"{name} decomposes into itself without end{through}")


def rewrite(module: ir.Module, rewrites: Rewrites) -> None:
    """Applies one table of rewrites to `module` in place, to inner ops first."""
    lookup = Lookup.of(rewrites)
    driver = Driver(lookup)
    for op in find_ops(module.operation, lookup.op_names):
        driver.rewrite(op)
    driver.erase_orphans(module)
