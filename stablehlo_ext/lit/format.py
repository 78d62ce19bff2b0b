"""lit's ShTest format, extended to suffixes such as `.filecheck.py`, which lit 18 misses."""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from typing import Any

# These come from LLVM's `lit` package, not from `stablehlo_ext.lit`.
_ShTest: Any = importlib.import_module("lit.formats").ShTest
_Test: Any = importlib.import_module("lit.Test").Test


class ShellTest(_ShTest):  # type: ignore[misc]
    def getTestsForPath(
        self, suite: Any, path: tuple[str, ...], settings: Any, config: Any
    ) -> Iterator[Any]:
        name = path[-1]
        is_excluded = name.startswith(".") or name in config.excludes
        if name.endswith(tuple(config.suffixes)) and not is_excluded:
            yield _Test(suite, path, config)
