"""Keeps a module alive for as long as an op or value that we returned from it.

The bindings free a module's IR with its `ir.Module` object, and using a handle into it then
crashes. Operations and values take neither attributes nor weak references, so a module's record
holds each one, and lets go of the module once all of its own references are the last.
"""

from __future__ import annotations

import dataclasses
import gc
import itertools
import sys
import weakref
from typing import TypeVar

from stablehlo_ext._bindings import ir, parent_of

T = TypeVar("T")

_FEW_HANDLES = 128


@dataclasses.dataclass
class Record:
    """What we know of a module that we made or were given. It ends with the module."""

    module: weakref.ref[ir.Module]
    # What we returned from it, and the module itself for as long as any of that is in use.
    handles: list[object] = dataclasses.field(default_factory=list)
    held: ir.Module | None = None
    sweep_at: int = _FEW_HANDLES
    # File name and text, kept to quote in diagnostics.
    source: tuple[str, bytes] | None = None
    # Names of its symbols when first asked for, and of those that we added since.
    symbol_names: set[str] | None = None
    # Ops that were taken out of it while a caller might still hold their values.
    retired: list[ir.Operation] = dataclasses.field(default_factory=list)


_records: dict[int, Record] = {}
_holding: dict[int, Record] = {}


def remember(module: ir.Module) -> Record:
    """Makes `module` known to `record_of`."""
    record = record_of(module.operation)
    if record is None:
        _release_unused()
        key = hash(module.operation)
        record = _records[key] = Record(weakref.ref(module, lambda _: _records.pop(key, None)))
    return record


def record_of(op: ir.Operation) -> Record | None:
    """The record of the module that holds `op`, if that module is known."""
    while (parent := parent_of(op)) is not None:
        op = parent
    record = _records.get(hash(op))
    module = None if record is None else record.module()
    return record if module is not None and module.operation == op else None


def keep_alive(handle: T, record: Record | None) -> T:
    """Returns `handle`, which from now on keeps the record's module alive."""
    if record is not None:
        record.handles.append(handle)
        if record.held is None:
            record.held = record.module()
            _holding[id(record)] = record
        elif len(record.handles) > record.sweep_at:
            _sweep(record)
    return handle


def _reference_counts(handles: list[object]) -> list[int]:
    return list(map(sys.getrefcount, handles))


[_ONLY_OURS] = _reference_counts([object()])


def _release_unused() -> None:
    for key in list(_holding):
        if (record := _holding.pop(key, None)) is not None:  # Else another thread has it.
            _sweep(record)


def _sweep(record: Record) -> None:
    module, record.held = record.module(), None
    handles = record.handles[:]
    del record.handles[: len(handles)]  # Another thread may have added more by now.
    # A handle that is listed twice is free one round later, and the op that a value holds two.
    for _ in range(3):
        in_use = map(_ONLY_OURS.__lt__, _reference_counts(handles))
        handles = list({id(h): h for h in itertools.compress(handles, in_use)}.values())
    record.handles += handles
    record.sweep_at = 2 * len(handles) + _FEW_HANDLES
    if record.handles:
        record.held, _holding[id(record)] = module, record


def _after_collection(phase: str, info: dict[str, int]) -> None:
    if info["generation"] == 2 and phase == "stop":
        _release_unused()


gc.callbacks.append(_after_collection)
