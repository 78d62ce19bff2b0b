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
# this many handles, so that a large old module is freed soon.
_WORK_OF_A_MODULE = 500


@dataclasses.dataclass
class ModuleState:
    """Data that the library keeps about a module, for as long as the module lives."""

    module: weakref.ref[ir.Module]
    origin: Origin = dataclasses.field(default_factory=Origin)
    # Ops that were detached from it while a caller might still hold their values.
    detached: list[ir.Operation] = dataclasses.field(default_factory=list)


# The key is the hash of the module's body, which is its address. An op's hash changes with it.
_states: dict[int, ModuleState] = {}
_held: dict[int, tuple[object, ir.Module | None]] = {}
_sweep_at = 0


def module_state(module: ir.Module) -> ModuleState:
    """Returns the state of `module`, registering the module if it is new."""
    global _sweep_at
    key = hash(module.body)
    if key not in _states:
        forget = _states.pop  # Bound now, as the callback may run after the globals are cleared.
        _states[key] = ModuleState(weakref.ref(module, lambda _: forget(key)))
        _sweep_at -= _WORK_OF_A_MODULE
        if len(_held) > _sweep_at:
            _sweep()
    return _states[key]


def owner_state(op: ir.Operation) -> ModuleState | None:
    """Returns the state of the module that holds `op`, or None if that is not registered."""
    return _states.get(hash(outermost_block(op)))


def keep_alive(handle: T, state: ModuleState | None) -> T:
    """Makes `handle` keep the module of `state` alive, and returns `handle`."""
    if state is not None:
        _held[id(handle)] = handle, state.module()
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
