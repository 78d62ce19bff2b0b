"""Keeps a module alive for as long as an op or value that we returned from it.

The bindings free a module's IR with its `ir.Module` object, and using a handle into it then
crashes. Operations and values take neither attributes nor weak references, so one table pairs
each with its module, and drops the pair once the table's reference is the last.
"""

from __future__ import annotations

import dataclasses
import gc
import sys
import weakref
from typing import TypeVar

from stablehlo_ext._bindings import ir, outermost_block
from stablehlo_ext.core.origin import Origin

T = TypeVar("T")

# The table is swept when it has doubled, which keeps the total linear. A new module counts as
# this many handles, so that a large old one is let go soon.
_WORK_OF_A_MODULE = 500


@dataclasses.dataclass
class Record:
    """What we know of a module that we made or were given. It ends with the module."""

    module: weakref.ref[ir.Module]
    origin: Origin = dataclasses.field(default_factory=Origin)
    # Ops that were taken out of it while a caller might still hold their values.
    retired: list[ir.Operation] = dataclasses.field(default_factory=list)


# By the hash of the module's body, which is its address. That of an op follows its contents.
_records: dict[int, Record] = {}
_held: dict[int, tuple[object, ir.Module | None]] = {}
_sweep_at = 0


def remember(module: ir.Module) -> Record:
    """Makes `module` known to `record_of`."""
    global _sweep_at
    key = hash(module.body)
    if key not in _records:
        _records[key] = Record(weakref.ref(module, lambda _: _records.pop(key)))
        _sweep_at -= _WORK_OF_A_MODULE
        if len(_held) > _sweep_at:
            _sweep()
    return _records[key]


def record_of(op: ir.Operation) -> Record | None:
    """The record of the module that holds `op`, if that module is known."""
    return _records.get(hash(outermost_block(op)))


def keep_alive(handle: T, record: Record | None) -> T:
    """Returns `handle`, which from now on keeps the record's module alive."""
    if record is not None:
        _held[id(handle)] = handle, record.module()
        if len(_held) > _sweep_at:
            _sweep()
    return handle


def _sweep() -> None:
    global _sweep_at
    pairs = _held.copy()
    while pairs:  # Newest first, because a value holds the op that it was taken from.
        key, pair = pairs.popitem()
        if sys.getrefcount(pair[0]) <= 2:  # The pair's reference, and the argument's.
            _held.pop(key, None)
    _sweep_at = 2 * len(_held) + 100


def _after_collection(phase: str, info: dict[str, int]) -> None:
    if info["generation"] == 2 and phase == "stop":
        _sweep()


gc.callbacks.append(_after_collection)
