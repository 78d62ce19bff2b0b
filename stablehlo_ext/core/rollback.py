"""Building several ops, all of them or none."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

from stablehlo_ext._bindings import Value, ir
from stablehlo_ext.core.context import building, require_dialect
from stablehlo_ext.core.lifetime import keep_alive, record_of
from stablehlo_ext.core.operations import blocks, find_ops, is_unused, nearest_module

_MAY_HAVE_EFFECTS = {
    f"stablehlo.{name}"
    for name in "case composite custom_call if infeed outfeed recv send while".split()
}
_in_progress: ContextVar[list[ir.Operation]] = ContextVar("in_progress")


@contextlib.contextmanager
def staged(
    loc: ir.Location | None = None, ip: ir.InsertionPoint | None = None
) -> Iterator[ir.Operation]:
    """Builds inside a temporary op at `ip`, which it yields. On success the ops take its place."""
    with building(loc, ip) as context:
        require_dialect(context)
        # Any registered op would do: it is gone before anything verifies it.
        stage = ir.Operation.create("builtin.unrealized_conversion_cast", regions=1)
        block = stage.regions[0].blocks.append()
        with undone_on_failure(stage), ir.InsertionPoint(block):
            yield stage
        for op in list(block.operations):
            op.move_before(stage)
        stage.erase()


def erase_unused(holder: ir.Operation) -> None:
    """Erases the plain computations in `holder` whose results nothing uses."""
    for block in blocks(holder):
        for op in reversed([op.operation for op in block.operations]):
            is_plain = op.name.startswith("stablehlo.") and op.name not in _MAY_HAVE_EFFECTS
            if is_plain and len(op.results) and is_unused(op):
                op.erase()
            else:
                erase_unused(op)


@contextlib.contextmanager
def undone_on_failure(op: ir.Operation) -> Iterator[None]:
    """On failure, takes out `op` and each function that nested builders added to its module."""
    outer = _in_progress.get([])
    functions = [keep_alive(op, record_of(op))] if op.name == "func.func" else []
    token = _in_progress.set(functions)
    try:
        yield
    except BaseException:
        module = nearest_module(op)
        for made in dict.fromkeys([op, *[f for f in functions if nearest_module(f) == module]]):
            _retire(made)
        raise
    finally:
        _in_progress.reset(token)
    outer += functions


def _retire(holder: ir.Operation) -> None:
    """Takes an op out of its module without freeing it: a traceback may hold its values."""
    ops, entry = find_ops(holder), blocks(holder)[0]
    own: set[Value] = {value for op in ops for value in op.results}
    own.update(value for op in ops for block in blocks(op) for value in block.arguments)
    for op in ops:
        for i, value in enumerate(op.operands):
            if value not in own:  # Captured from outside, where it must not keep a use.
                op.operands[i] = entry.add_argument(value.type, op.location)
    if (record := record_of(holder)) is not None:
        record.retired.append(holder)
    holder.detach_from_parent()
