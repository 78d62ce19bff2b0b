"""A cache of types and attributes that does not keep their context alive.

A type or attribute owns its context through a reference that Python's collector cannot see, so
a cache that is stored on the context, or weakly keyed by it, would never be freed. This one is
held only by a reference to itself: the next collection frees it, and it fills again on demand.
"""

from __future__ import annotations

import threading
import weakref
from typing import Any

from stablehlo_ext._bindings import ir


class _Cache(dict[Any, Any]):
    __slots__ = ("__weakref__", "context", "itself")

    def __init__(self, context: ir.Context) -> None:
        self.context = context
        self.itself: _Cache | None = self


class _Latest(threading.local):
    cache: weakref.ref[_Cache] | None = None


_latest = _Latest()


def context_cache(context: ir.Context) -> dict[Any, Any]:
    """This thread's cache for `context`. It may be empty again at any later call."""
    reference = _latest.cache
    cache = reference() if reference else None
    if cache is not None:
        if cache.context is context:
            return cache
        cache.itself = None
    cache = _Cache(context)
    _latest.cache = weakref.ref(cache)
    return cache
