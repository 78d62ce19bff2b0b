"""`Consumer`: which ops a compiler or a runtime supports."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

from stablehlo_ext._bindings import ir
from stablehlo_ext.consumers.names import (
    Names,
    difference,
    read_names,
    read_rewrites,
    read_types,
    selecting_key,
    union,
)
from stablehlo_ext.consumers.user_rewrites import UserRewrite
from stablehlo_ext.consumers.workaround import WorkaroundPass
from stablehlo_ext.core import arguments
from stablehlo_ext.core.diagnostics import file_line_col
from stablehlo_ext.core.escaping import printable
from stablehlo_ext.core.operations import CUSTOM_CALL, Op, as_operation
from stablehlo_ext.passes.base import Pass
from stablehlo_ext.passes.driver import name_of
from stablehlo_ext.passes.emulate.elements import CONVERSIONS, element_names, is_at_boundary


class Unsupported(NamedTuple):
    """The ops of one kind that a consumer cannot take."""

    name: str  # Such as `stablehlo.fft`, `@target`, or `stablehlo.add on i4`.
    ops: list[ir.Operation]
    cause: str = ""  # Why, for the error message. It is empty if the consumer just lacks the op.

    @property
    def first(self) -> ir.Operation:
        """The first of the ops that has a source location, or else the first of all."""
        return next((op for op in self.ops if file_line_col(op.location)), self.ops[0])


class Consumer:
    """Describes a compiler or a runtime by the ops and element types that it supports.

    Pass it as `consumer=` to `decompose`, `specialize` or `summary`. A name is that of an op
    (`"stablehlo.fft"`), of a composite (`"chlo.top_k"`), or of a call's target (`"@target"`).

    Args:
      name: What messages and `--consumer` call it.
      supported: The only legal ops, beside `func` and terminators. By default every StableHLO op
        is legal, and custom calls and other dialects are not.
      unsupported: Ops that are illegal, even if `supported` names them. Either list may be a
        mapping from each name to True, or to a function that selects some ops of that name.
      rewrites: For each name, a function that runs just before every such op, legal or not. It
        returns the op's results as values or Tensors, or None to leave the op.
      types: The element types that it has, such as `["f32", "i32", "i1"]`. The others are
        emulated in these. By default it has all.
    """

    flags: Sequence[str] = ()  # Those with which a built-in engine calls its compiler.

    # What a built-in consumer adds. The lowerings join the general passes, and are tried before
    # them. They must accept their own output. The other passes then run in order.
    _lowerings: Sequence[WorkaroundPass] = ()
    _passes: Sequence[Pass] = ()
    _runs_decompositions = False  # Whether it executes the decomposition of a legal composite.
    _keeps_markers = False  # Whether its modules keep the `stablehlo_ext.*` attributes.
    # The types, beside `types`, that it can convert from and to in the entry's signature.
    _signature_types: frozenset[str] = frozenset()

    def __init__(
        self,
        name: str,
        *,
        supported: Names | None = None,
        unsupported: Names = (),
        rewrites: Mapping[str, UserRewrite] | None = None,
        types: Iterable[Any] | None = None,
    ) -> None:
        self.name = arguments.symbol_name(name, "name")
        self._supports_stablehlo = supported is None
        self._supported = read_names(() if supported is None else supported, "supported")
        self._unsupported = read_names(unsupported, "unsupported")
        self._rewrites = read_rewrites({} if rewrites is None else rewrites)
        self._types = None if types is None else read_types(types)

    def but(
        self,
        *,
        name: str | None = None,
        supported: Names = (),
        unsupported: Names = (),
        rewrites: Mapping[str, UserRewrite] | None = None,
        types: Iterable[Any] | None = None,
    ) -> Self:
        """Returns a copy with more supported ops, unsupported ops or rewrites.

        Where they disagree with this consumer's, the new ones win. `types` replaces its types.
        """
        more = Consumer(
            self.name if name is None else name,
            supported=supported,
            unsupported=unsupported,
            rewrites=rewrites,
            types=types,
        )
        changed = copy.copy(self)
        changed.name = more.name
        changed._supported = union(self._supported, more._supported)
        remaining = difference(self._unsupported, more._supported)
        changed._unsupported = union(remaining, more._unsupported)
        changed._rewrites = {**self._rewrites, **more._rewrites}
        changed._types = self._types if types is None else more._types
        return changed

    def supports(self, op: Op) -> bool:
        """Whether `op` is legal for this consumer."""
        return self._is_legal(as_operation(op, "op"))

    def _is_legal(self, op: ir.Operation) -> bool:
        return self._has_op(op) and not self._missing_types(op)

    def _has_op(self, op: ir.Operation) -> bool:
        """Whether the lists of names admit `op`. The more specific name wins."""
        denied = selecting_key(self._unsupported, op)
        allowed = None if denied == 0 else selecting_key(self._supported, op)
        if denied is not None:
            return allowed is not None and allowed < denied
        if allowed is not None:
            return True
        name = op.name
        if self._supports_stablehlo and name.startswith("stablehlo."):
            return name != CUSTOM_CALL
        return name.startswith(("func.", "builtin.module")) or name.endswith((".return", "yield"))

    def _may_emulate(self, op: ir.Operation) -> bool:
        """Whether the emulation of a missing element type can be trusted with `op`."""
        return True

    def _missing_types(self, op: ir.Operation) -> set[str]:
        """The element types in `op` that are not among `types`."""
        if self._types is None:
            return set()
        missing = element_names(op) - self._types
        return missing - self._signature_types if is_at_boundary(op) else missing

    def _find_unsupported(self, ops: Sequence[ir.Operation]) -> list[Unsupported]:
        """Groups the ones among `ops` that this consumer cannot take."""
        groups: dict[str, list[ir.Operation]] = {}
        by_type: dict[str, list[ir.Operation]] = {}
        for op in ops:
            missing = self._missing_types(op)
            for element in sorted(missing):
                by_type.setdefault(element, []).append(op)
            if not missing and not self._has_op(op):
                groups.setdefault(printable(name_of(op)), []).append(op)
        for element, found in by_type.items():
            # An op that could not be emulated has conversions around it, which are not the cause.
            for op in [op for op in found if op.name not in CONVERSIONS] or found:
                groups.setdefault(f"{printable(name_of(op))} on {element}", []).append(op)
        return [Unsupported(name, found) for name, found in groups.items()]

    def __repr__(self) -> str:
        return f"<Consumer {self.name}>"
