"""Users' text on its way to a terminal or a page."""

from __future__ import annotations

import re

# The pattern of a string in printed IR, with its quotes.
STRING = r'"(?:[^"\\]|\\.)*"'
# Control characters, stray bytes, and the marks that reorder a line.
_UNSAFE = re.compile("[\0-\b\v-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(name: str) -> str:
    """A name from the IR, with control characters and stray bytes spelled out."""
    return repr(name)[1:-1]


def harmless(text: str) -> str:
    """`text` with its lines and tabs. Each other control character becomes one mark."""
    return _UNSAFE.sub("\N{REPLACEMENT CHARACTER}", text)
