"""Measures how deeply text nests, because MLIR's recursive parser can overflow the stack."""

from __future__ import annotations

import re

import numpy as np

# The parser crashes at about 3,500 nested regions. Real programs stay below 50.
MAX_NESTING = 1000

_OPENING, _CLOSING = b"([{<", b")]}>"
_IS_SYNTAX = bytes(byte in _OPENING + _CLOSING + b'"/\n\r' for byte in range(256))
_STRING_OR_COMMENT = re.compile(rb'"[^"\n]*"|/[^\n\r]*')
_STEP = np.zeros(256, np.int8)
_STEP[list(_OPENING)], _STEP[list(_CLOSING)] = 1, -1


def _without_long_literals(text: bytes) -> bytes:
    """Empties the long hex strings, which make up most of a large file and hold no brackets."""
    pieces, copied, position = [], 0, 0
    while (start := text.find(b'"0x', position)) >= 0:
        position = end = text.find(b'"', start + 1)
        if end < 0:
            break
        if end - start > 1024 and all(text.find(c, start, end) < 0 for c in (b"\n", b"\r", b"\\")):
            pieces.append(text[copied : start + 1])
            copied = end
    return b"".join([*pieces, text[copied:]])


def nesting_depth(text: bytes) -> int:
    """Returns the greatest depth of brackets, ignoring those in strings and comments."""
    text = _without_long_literals(text.lstrip(b"\n"))
    if b"\\" in text:
        text = text.replace(b"\\\\", b"  ").replace(b'\\"', b"  ")
    # The regex is slow, so NumPy first removes everything but punctuation.
    chars = np.frombuffer(text, np.uint8)
    where = np.flatnonzero(np.frombuffer(text.translate(_IS_SYNTAX), np.bool_))
    syntax = chars[where]
    before, after = chars.take(where - 1, mode="clip"), chars.take(where + 1, mode="clip")
    is_arrow = (syntax == ord(">")) & (before == ord("-"))
    is_comparison = ((syntax == ord(">")) | (syntax == ord("<"))) & (after == ord("="))
    is_lone_slash = (syntax == ord("/")) & (after != ord("/"))
    syntax = syntax[~(is_arrow | is_comparison | is_lone_slash)]
    brackets = np.frombuffer(_STRING_OR_COMMENT.sub(b"", syntax.tobytes()), np.uint8)
    return int(np.cumsum(_STEP[brackets], dtype=np.int32).max(initial=0))
