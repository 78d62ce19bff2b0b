"""IR as lines with their places, cut into functions and runs of constants."""

from __future__ import annotations

import dataclasses
import itertools
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from stablehlo_ext._bindings import WITHOUT_RESOURCES, ir
from stablehlo_ext.core.diagnostics import Place, place_in
from stablehlo_ext.core.operations import Root
from stablehlo_ext.core.text import STRING
from stablehlo_ext.tools.display.markup import shortened

_MAX_ELEMENTS = 16
_MIN_RUN = 3
_ALIAS = re.compile(r"(#loc\d*) = loc\((.*)\)")
_PART = re.compile(rf"({STRING}:\d+(?::\d+)?)|{STRING}|(#loc\d*)")
_FUNCTION = re.compile(r' *"?\w+\.func(?:_v\d+)?\b')
_NAME = re.compile(rf"(?:^[^(]*@|\bsym_name = (?:#\S+<)?)({STRING}|[\w$.-]+)")
_CALL = re.compile(rf"\bcall @({STRING}|[\w$.-]+)")
_JAXS_BODY = "_wrapped_jax_export_main"  # An export's `main` only checks shapes, and calls this.
_CONSTANT = re.compile(r' *%\S+ = "?\w+\.constant\b')


class Line(NamedTuple):
    text: str
    place: Place | None = None
    hidden: Sequence[Line] = ()  # What it stands for, if it is a run of constants.


@dataclasses.dataclass
class Section:
    """A function, whose first line is its signature, or the lines between two functions."""

    lines: list[Line]
    name: str | None = None
    is_entry: bool = False


def outline(root: Root) -> list[Section]:
    sections = [Section([])]
    for text, place in _placed_lines(root.operation):
        current, line = sections[-1], Line(shortened(text), place)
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
    callers: dict[str, Place] = {}
    for section in sections:
        section.is_entry |= section.name == _JAXS_BODY
        # JAX gives no line to the ops of its own functions, but it does to the call.
        place = callers.get(section.name or "")
        section.lines = [line._replace(place=line.place or place) for line in section.lines]
        for line in section.lines:
            if line.place and (call := _CALL.search(line.text)):
                callers.setdefault(call[1].strip('"'), line.place)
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


def _placed_lines(op: ir.Operation) -> list[tuple[str, Place | None]]:
    """The printer does not say which op a line is from, so it also prints them with locations."""
    aliases: dict[str, Place | None] = {}

    def first_place(spelled: str) -> Place | None:
        for position, alias in _PART.findall(spelled):
            if position:
                return place_in(position, op.context)
            if aliases.get(alias):
                return aliases[alias]
        return None

    lines, located = _printed(op, with_locations=False), []
    for line in _printed(op, with_locations=True):
        if alias := _ALIAS.fullmatch(line):
            aliases[alias[1]] = first_place(alias[2])
        else:
            located.append(line)
    places: list[Place | None] = []
    closing: dict[int, Place | None] = {}  # An op with regions has its location on its last line.
    for line in reversed(located) if len(located) == len(lines) else ():
        if line.endswith(")") and " loc(" in line:
            closing[_indent(line)] = first_place(line.rpartition(" loc(")[2])
        places.append(closing.get(_indent(line)))
    return list(itertools.zip_longest(lines, reversed(places)))


def within(lines: Sequence[Line], most: int) -> list[Line]:
    """The first and the last lines, if there are too many."""
    if len(lines) <= most + 1:
        return list(lines)
    tail = most // 4
    note = f"    // ... {len(lines) - most} lines elided; print() shows them all"
    return [*lines[: most - tail], Line(note), *lines[len(lines) - tail :]]
