"""Splits printed IR into functions and runs of constants, with each line's source location."""

from __future__ import annotations

import dataclasses
import itertools
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from stablehlo_ext._bindings import WITHOUT_RESOURCES, ir
from stablehlo_ext.core.diagnostics import FileLineCol, parse_file_line_col
from stablehlo_ext.core.escaping import STRING
from stablehlo_ext.core.operations import Root
from stablehlo_ext.reports.markup import shortened

_MAX_ELEMENTS = 16
_MIN_RUN = 3
_ALIAS = re.compile(r"(#loc\d*) = loc\((.*)\)")
_LOCATION_PART = re.compile(rf"({STRING}:\d+(?::\d+)?)|{STRING}|(#loc\d*)")
_FUNCTION = re.compile(r' *"?\w+\.func(?:_v\d+)?\b')
_NAME = re.compile(rf"(?:^[^(]*@|\bsym_name = (?:#\S+<)?)({STRING}|[\w$.-]+)")
_CALL = re.compile(rf"\bcall @({STRING}|[\w$.-]+)")
# An export's `main` only checks shapes, and calls this function.
_JAX_EXPORT_BODY = "_wrapped_jax_export_main"
_CONSTANT = re.compile(r' *%\S+ = "?\w+\.constant\b')


class Line(NamedTuple):
    text: str
    location: FileLineCol | None = None
    hidden: Sequence[Line] = ()  # The folded lines, if this one stands for a run of constants.


@dataclasses.dataclass
class Section:
    """A function, whose first line is its signature, or the lines between two functions."""

    lines: list[Line]
    name: str | None = None
    is_entry: bool = False


def outline(root: Root) -> list[Section]:
    """Prints `root`, and returns its lines in sections, with runs of constants folded."""
    sections = [Section([])]
    for text, location in _lines_with_locations(root.operation):
        current, line = sections[-1], Line(shortened(text), location)
        if current.name is None and _FUNCTION.match(text):
            name = _NAME.search(text)
            sections.append(Section([line], name[1].strip('"') if name else ""))
            is_end = not text.endswith("{")
        else:
            current.lines.append(line)
            is_end = current.name is not None and _indent(text) <= _indent(current.lines[0].text)
            is_end &= text.lstrip().startswith("}")
        sections += [Section([])] * is_end
    functions = [section for section in sections if section.name is not None]
    public = [f for f in functions if "private" not in f.lines[0].text.partition("@")[0]]
    for entry in ([f for f in functions if f.name == "main"] or public or functions)[:1]:
        entry.is_entry = True
    callers: dict[str, FileLineCol] = {}
    for section in sections:
        section.is_entry |= section.name == _JAX_EXPORT_BODY
        # Ops in JAX's library functions have no source line, so they take that of the call.
        location = callers.get(section.name or "")
        section.lines = [
            line._replace(location=line.location or location) for line in section.lines
        ]
        for line in section.lines:
            if line.location and (call := _CALL.search(line.text)):
                callers.setdefault(call[1].strip('"'), line.location)
    return [
        dataclasses.replace(s, lines=list(_fold_constants(s.lines))) for s in sections if s.lines
    ]


def _indent(text: str) -> int:
    return len(text) - len(text.lstrip(" "))


def _fold_constants(lines: Iterable[Line]) -> Iterable[Line]:
    for is_constant, group in itertools.groupby(lines, lambda x: bool(_CONSTANT.match(x.text))):
        run = list(group)
        if is_constant and len(run) >= _MIN_RUN:
            yield Line(f"{' ' * _indent(run[0].text)}// {len(run)} constants", None, run)
        else:
            yield from run


def _printed(op: ir.Operation, *, with_locations: bool) -> list[str]:
    data: Any = op.get_asm(
        binary=True,
        large_elements_limit=_MAX_ELEMENTS,
        enable_debug_info=with_locations,
        **WITHOUT_RESOURCES,
    )
    return list(data.decode(errors="replace").rstrip("\n").split("\n"))


def _lines_with_locations(op: ir.Operation) -> list[tuple[str, FileLineCol | None]]:
    """Returns each printed line with its source location.

    The printer does not say which op a line is from, so this prints a second time, with locations.
    """
    aliases: dict[str, FileLineCol | None] = {}

    def first_location(text: str) -> FileLineCol | None:
        for position, alias in _LOCATION_PART.findall(text):
            if position:
                return parse_file_line_col(position, op.context)
            if aliases.get(alias):
                return aliases[alias]
        return None

    lines, located = _printed(op, with_locations=False), []
    for line in _printed(op, with_locations=True):
        if alias := _ALIAS.fullmatch(line):
            aliases[alias[1]] = first_location(alias[2])
        else:
            located.append(line)
    locations: list[FileLineCol | None] = []
    # An op with regions has its location on its last line, so go backward and track each indent.
    closing: dict[int, FileLineCol | None] = {}
    for line in reversed(located) if len(located) == len(lines) else ():
        if line.endswith(")") and " loc(" in line:
            closing[_indent(line)] = first_location(line.rpartition(" loc(")[2])
        locations.append(closing.get(_indent(line)))
    return list(itertools.zip_longest(lines, reversed(locations)))


def elide_middle(lines: Sequence[Line], limit: int) -> list[Line]:
    """Returns `lines`, with a comment in place of the middle if there are more than `limit`."""
    if len(lines) <= limit + 1:
        return list(lines)
    tail = limit // 4
    note = f"    // ... {len(lines) - limit} lines elided; print() shows them all"
    return [*lines[: limit - tail], Line(note), *lines[len(lines) - tail :]]
