"""Lets a tool observe each pass, to time it or to print the IR around it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import TypeAlias

from stablehlo_ext._bindings import ir

PassBody: TypeAlias = Callable[[], ir.Module | None]
# Gets a pass's name, its input and its body. It must call the body, and return what that returns.
Observer: TypeAlias = Callable[[str, ir.Module, PassBody], ir.Module | None]

_observer: ContextVar[Observer | None] = ContextVar("observer", default=None)


@contextlib.contextmanager
def observing(observer: Observer | None) -> Iterator[None]:
    """Runs the passes through `observer` meanwhile."""
    token = _observer.set(observer)
    try:
        yield
    finally:
        _observer.reset(token)


def observe(name: str, module: ir.Module, body: PassBody) -> ir.Module | None:
    """Runs the body of the pass `name`. The passes that it runs itself are not observed."""
    if (observer := _observer.get()) is None:
        return body()
    with observing(None):
        return observer(name, module, body)
