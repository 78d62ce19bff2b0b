"""Escaping users' text before it is written to a terminal or a page."""

from __future__ import annotations

import re

# The pattern of a string in printed IR, with its quotes.
STRING = r'"(?:[^"\\]|\\.)*"'
# Control characters, bytes that are not UTF-8, and Unicode's bidirectional overrides.
_UNSAFE = re.compile("[\0-\b\v-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(name: str) -> str:
    """Returns a name from the IR with its control characters and invalid bytes escaped."""
    return repr(name)[1:-1]


def escape_controls(text: str) -> str:
    """Replaces each control character except newline and tab with U+FFFD."""
    return _UNSAFE.sub("\N{REPLACEMENT CHARACTER}", text)
