"""What a module's source knew, and the IR does not hold."""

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
        """By their numbers in the file."""
        return dict(enumerate(self.text.split(b"\n"), self.first_line))


@dataclasses.dataclass(frozen=True)
class Export:
    """What a JAX export says of its module."""

    platforms: tuple[str, ...]
    # For each argument that the module takes, its sizes as JAX spells them: `3`, `b` or `2*t`.
    shapes: tuple[tuple[str, ...], ...]


@dataclasses.dataclass(frozen=True)
class Origin:
    source: Source | None = None
    export: Export | None = None
    has_vendor_attributes: bool = False
