"""Transactions, which build several ops and keep either all of them or none."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

from stablehlo_ext._bindings import ir
from stablehlo_ext.core.context import building, require_dialect
from stablehlo_ext.core.dataflow import captured_values, remap_operands
from stablehlo_ext.core.lifetime import keep_alive, owner_state
from stablehlo_ext.core.operations import blocks, is_unused, nearest_module

_MAY_HAVE_EFFECTS = {
    f"stablehlo.{name}"
    for name in "case composite custom_call if infeed outfeed recv send while".split()
}
_in_progress: ContextVar[list[ir.Operation]] = ContextVar("in_progress")


@contextlib.contextmanager
def transaction(
    loc: ir.Location | None = None, ip: ir.InsertionPoint | None = None
) -> Iterator[ir.Operation]:
    """Builds inside a scratch op at `ip`, which it yields. On success the new ops replace it."""
    with building(loc, ip) as context:
        require_dialect(context)
        # Any registered op would do: it is gone before anything verifies it.
        scratch = ir.Operation.create("builtin.unrealized_conversion_cast", regions=1)
        block = scratch.regions[0].blocks.append()
        with undone_on_failure(scratch), ir.InsertionPoint(block):
            yield scratch
        for op in list(block.operations):
            op.move_before(scratch)
        scratch.erase()


def erase_unused(parent: ir.Operation) -> None:
    """Erases the StableHLO ops inside `parent` that have no side effects and no uses."""
    for block in blocks(parent):
        for op in reversed([op.operation for op in block.operations]):
            is_pure = op.name.startswith("stablehlo.") and op.name not in _MAY_HAVE_EFFECTS
            if is_pure and len(op.results) and is_unused(op):
                op.erase()
            else:
                erase_unused(op)


@contextlib.contextmanager
def undone_on_failure(op: ir.Operation) -> Iterator[None]:
    """If the block raises, detaches `op` and the functions that the block added to the module."""
    outer = _in_progress.get([])
    functions = [keep_alive(op, owner_state(op))] if op.name == "func.func" else []
    token = _in_progress.set(functions)
    try:
        yield
    except BaseException:
        module = nearest_module(op)
        for created in dict.fromkeys([op, *[f for f in functions if nearest_module(f) == module]]):
            _detach(created)
        raise
    finally:
        _in_progress.reset(token)
    outer += functions


def _detach(op: ir.Operation) -> None:
    """Takes `op` out of its module without freeing it, since a traceback may hold its values."""
    # A value defined outside must not keep a use inside the detached op.
    entry = blocks(op)[0]
    remap_operands(op, {v: entry.add_argument(v.type, op.location) for v in captured_values(op)})
    if (state := owner_state(op)) is not None:
        state.detached.append(op)
    op.detach_from_parent()
