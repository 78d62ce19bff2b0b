"""A cache of types and attributes that does not keep their context alive for long."""

import functools
import gc
from typing import Any

from stablehlo_ext._bindings import ir


@functools.lru_cache(1)
def context_cache(context: ir.Context) -> dict[Any, Any]:
    """Returns the cache of `context`. Another context or a garbage collection clears it."""
    return {}


# A cached attribute keeps its context alive through a reference that the collector cannot see.
gc.callbacks.append(lambda phase, info: context_cache.cache_clear())
