"""Facts about where a module came from, which the IR itself does not hold."""

from __future__ import annotations

import dataclasses
import functools


@dataclasses.dataclass(frozen=True)
class Source:
    """Text that was parsed, kept to quote in diagnostics. It may be a part of its file."""

    name: str
    text: bytes
    first_line: int = 1

    @functools.cached_property
    def lines(self) -> dict[int, bytes]:
        """The lines of the text, keyed by their line numbers in the file."""
        return dict(enumerate(self.text.split(b"\n"), self.first_line))


@dataclasses.dataclass(frozen=True)
class Export:
    """The metadata of a JAX export."""

    platforms: tuple[str, ...]
    # The shape of each argument of the module, with sizes as JAX prints them: `3`, `b` or `2*t`.
    shapes: tuple[tuple[str, ...], ...]


@dataclasses.dataclass(frozen=True)
class Origin:
    """Where a module came from."""

    source: Source | None = None
    export: Export | None = None
    has_vendor_attributes: bool = False
