"""lit's shell tests, with suffixes that have two dots. lit 18 looks only at the last."""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from typing import Any

# The library's own `lit` module is not this one.
_ShTest: Any = importlib.import_module("lit.formats").ShTest
_Test: Any = importlib.import_module("lit.Test").Test


class ShellTest(_ShTest):  # type: ignore[misc]
    def getTestsForPath(
        self, suite: Any, path: tuple[str, ...], settings: Any, config: Any
    ) -> Iterator[Any]:
        name = path[-1]
        is_left_out = name.startswith(".") or name in config.excludes
        if name.endswith(tuple(config.suffixes)) and not is_left_out:
            yield _Test(suite, path, config)
