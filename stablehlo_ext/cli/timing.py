"""`--mlir-timing`. MLIR's own report would leave out the library's transforms."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator


class Timer:
    """Adds up wall time by the name of the step. Steps may be nested."""

    def __init__(self) -> None:
        self._start = time.perf_counter()
        self._seconds: dict[tuple[str, ...], float] = {}
        self._open: tuple[str, ...] = ()

    @contextlib.contextmanager
    def measuring(self, name: str) -> Iterator[None]:
        outer, start = self._open, time.perf_counter()
        self._open = path = (*outer, name)
        self._seconds.setdefault(path, 0.0)
        try:
            yield
        finally:
            self._seconds[path] += time.perf_counter() - start
            self._open = outer

    def report(self) -> str:
        total, order = time.perf_counter() - self._start, list(self._seconds)
        paths = sorted(order, key=lambda path: order.index(path[:1]))
        rows = [("  " * (len(path) - 1) + path[-1], self._seconds[path]) for path in paths]
        measured = sum(took for path, took in self._seconds.items() if len(path) == 1)
        rows += [("Rest", total - measured), ("Total", total)]
        lines = [f"{took:10.4f} ({took / total:6.1%})  {name}" for name, took in rows]
        return "\n".join(["Execution time report, in seconds of wall time", *lines])
