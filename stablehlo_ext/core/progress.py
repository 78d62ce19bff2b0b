"""Progress messages for long steps, shown only on a terminal."""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Iterator

from stablehlo_ext.core.escaping import escape_controls

_DELAY = 3.0  # Seconds.
# MLIR holds the GIL while it reads or writes, so no timer can fire and the size must decide.
_MANY_BYTES = 500_000_000


@contextlib.contextmanager
def show_progress(doing: str, size: int = 0) -> Iterator[None]:
    """Prints `doing` if the `with` block takes long, or at once if `size` (in bytes) is large."""
    if not getattr(sys.stderr, "isatty", bool)():
        yield
        return

    def say() -> None:
        print(f"stablehlo_ext: {escape_controls(doing)}...", file=sys.stderr, flush=True)

    timer = threading.Timer(_DELAY, say)
    timer.daemon = True
    (say if size >= _MANY_BYTES else timer.start)()
    try:
        yield
    finally:
        timer.cancel()
