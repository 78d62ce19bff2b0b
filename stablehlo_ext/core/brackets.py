"""Splitting text at the commas that are outside all brackets."""

from __future__ import annotations

import re

from stablehlo_ext.core.escaping import STRING


def split_types(text: str) -> list[str]:
    """Splits a comma-separated list of types, in MLIR or HLO syntax."""
    types, depth, start = [], 0, 0
    for token in re.finditer(STRING + r"|/\*.*?\*/|->|<=|[][(){}<>,]", text):
        depth += (token[0] in "([{<") - (token[0] in ")]}>")
        if token[0] == "," and depth == 0:
            types.append(text[start : token.start()].strip())
            start = token.end()
    last = text[start:].strip()
    return [*types, last] if last else types
