"""`--mlir-timing`. MLIR's own report would leave out the steps that are ours."""

from __future__ import annotations

import collections
import contextlib
import time
from collections.abc import Iterator


class Timer:
    def __init__(self) -> None:
        self._start = time.perf_counter()
        self._seconds: dict[str, float] = collections.defaultdict(float)

    @contextlib.contextmanager
    def measuring(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            self._seconds[name] += time.perf_counter() - start

    def report(self) -> str:
        total = time.perf_counter() - self._start
        rows = {**self._seconds, "Rest": total - sum(self._seconds.values()), "Total": total}
        lines = [f"{took:10.4f} ({took / total:6.1%})  {name}" for name, took in rows.items()]
        return "\n".join(["Execution time report, in seconds of wall time", *lines])
