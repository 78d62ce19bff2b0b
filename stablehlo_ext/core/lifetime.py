"""Keeps a module alive for as long as an op or value that we returned from it.

The bindings free a module's IR with its `ir.Module` object, and using a handle into it then
crashes. Operations and values take neither attributes nor weak references, so we hold each one
beside its module, and let go of both once our reference to the handle is the last.
"""

from __future__ import annotations

import dataclasses
import gc
import sys
import weakref
from typing import TypeVar

from stablehlo_ext._bindings import ir, parent_of

T = TypeVar("T")


@dataclasses.dataclass
class Record:
    """What we know of a module that we made or were given. It ends with the module."""

    module: weakref.ref[ir.Module]
    # File name and text, kept to quote in diagnostics.
    source: tuple[str, bytes] | None = None
    # Names of its symbols when first asked for, and of those that we added since.
    symbol_names: set[str] | None = None
    # Ops that were taken out of it while a caller might still hold their values.
    retired: list[ir.Operation] = dataclasses.field(default_factory=list)


_records: dict[int, Record] = {}
# Both by the handle's id. One dict of pairs would make work for the collector at every op.
_handles: dict[int, object] = {}
_modules: dict[int, ir.Module] = {}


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


def owning_module(op: ir.Operation) -> ir.Module | None:
    record = record_of(op)
    return None if record is None else record.module()


def keep_alive(handle: T, module: ir.Module | None) -> T:
    """Returns `handle`, which from now on keeps `module` alive."""
    if module is not None:
        key = id(handle)
        _modules[key] = module
        _handles[key] = handle
    return handle


def _references(handles: dict[int, object], key: int) -> int:
    return sys.getrefcount(handles.get(key))


_ONLY_OURS = _references({0: object()}, 0)


def _release_unused() -> None:
    for _ in range(2):  # A value holds the op that it came from, which is free one round later.
        for key in list(_handles):
            if _references(_handles, key) <= _ONLY_OURS:
                # The handle goes last, so that its id cannot be reused in between.
                _modules.pop(key, None)
                _handles.pop(key, None)


def _after_collection(phase: str, info: dict[str, int]) -> None:
    if info["generation"] == 2 and phase == "stop":
        _release_unused()


gc.callbacks.append(_after_collection)
