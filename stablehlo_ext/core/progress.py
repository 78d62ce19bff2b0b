"""Saying what a long step is doing, on a terminal."""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Iterator

from stablehlo_ext.core.text import harmless

_PATIENCE = 3.0  # Seconds.
# MLIR holds the GIL while it reads or writes, so such a step is announced by its size.
_MANY_BYTES = 500_000_000


@contextlib.contextmanager
def announced(doing: str, size: int = 0) -> Iterator[None]:
    if not getattr(sys.stderr, "isatty", bool)():
        yield
        return

    def say() -> None:
        print(f"stablehlo_ext: {harmless(doing)}...", file=sys.stderr, flush=True)

    timer = threading.Timer(_PATIENCE, say)
    timer.daemon = True
    (say if size >= _MANY_BYTES else timer.start)()
    try:
        yield
    finally:
        timer.cancel()
