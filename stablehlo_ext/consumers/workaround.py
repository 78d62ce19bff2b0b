"""Workarounds for the bugs of one consumer, as rows of a table."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import ir
from stablehlo_ext.core.operations import find_ops
from stablehlo_ext.passes.base import Level, Pass, PassOptions, RewritePass
from stablehlo_ext.passes.driver import Rewrite, Rewrites
from stablehlo_ext.passes.instrumentation import observe


class Workaround(NamedTuple):
    """One bug, and the rewrite that avoids it. The manual's tables are generated from these.

    Attributes:
      name: The stem of the file in the consumer's `reproducers` folder that fails without it.
      bug: What the consumer does, in a sentence.
      ops: The StableHLO ops that the rewrite is for, with spaces between.
      rewrite: It is not applied to an op of the same name that it creates.
      fixed_in: The first jaxlib that was seen not to need it.
      no_reproducer: Why no small program shows the bug, if there is none.
    """

    name: str
    bug: str
    ops: str
    rewrite: Rewrite
    fixed_in: str | None = None
    no_reproducer: str = ""

    @property
    def is_needed(self) -> bool:
        """Whether the installed jaxlib has the bug."""
        return self.fixed_in is None or _bindings.jaxlib_is_before(self.fixed_in)

    @property
    def rewrites(self) -> Rewrites:
        """The driver's table for this row."""
        return {f"stablehlo.{name}": self.rewrite for name in self.ops.split() if self.is_needed}


@dataclasses.dataclass(frozen=True)
class WorkaroundPass(Pass):
    """A pass that applies its rows to the whole module, one after another."""

    rows: Sequence[Workaround]

    def run(self, module: ir.Module, options: PassOptions) -> ir.Module | None:
        return observe(self.name, module, lambda: self._apply_rows(module, options))

    def _apply_rows(self, module: ir.Module, options: PassOptions) -> ir.Module:
        present = {op.name for op in find_ops(module.operation)}
        for row in self.rows:
            if not present.isdisjoint(row.rewrites):
                RewritePass(self.name, row.bug, row.rewrites, Level.CONSUMER).run(module, options)
                present = {op.name for op in find_ops(module.operation)}
        return module

    def as_lowering(self) -> RewritePass:
        """The same rows as one table, for the lookup that also holds the general passes."""
        table = {key: rewrite for row in self.rows for key, rewrite in row.rewrites.items()}
        if len(table) != sum(len(row.rewrites) for row in self.rows):
            raise ValueError(f"two rows of {self.name} rewrite the same op")
        return RewritePass(self.name, self.description, table, Level.CONSUMER)
