"""Modules and ops, folded, within a bounded size."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Sequence

from stablehlo_ext.core.diagnostics import Place, source_line
from stablehlo_ext.core.operations import Root
from stablehlo_ext.core.text import harmless
from stablehlo_ext.tools.display import markup
from stablehlo_ext.tools.display.markup import escape, folded
from stablehlo_ext.tools.display.outline import Line, Section, outline, within

# In characters of HTML. Past it, only the names of further functions add to the size.
MAX_SIZE = 600_000
_MAX_HIGHLIGHTED = 40_000  # Characters of IR. Colour makes them four times as many.
_MAX_RUN, _MAX_TEXT_LINES, _MAX_QUOTE = 40, 200, 100
_OP_NAME = re.compile(r"^( *(?:%[^=]*= )?)([\w.]+)")


def text(root: Root) -> str:
    """For a terminal. Of a long module, the entry and the other functions' signatures."""
    sections = outline(root)
    lines = [x for section in sections for line in section.lines for x in line.hidden or [line]]
    if len(lines) > _MAX_TEXT_LINES:
        lines = []
        for section in sections:
            if section.is_entry or section.name is None:
                lines += within(section.lines, _MAX_TEXT_LINES)
            else:
                lines.append(Line(f"  func @{section.name}  // {_size(section)}"))
    return harmless("\n".join(line.text for line in lines))


def html(root: Root) -> str:
    sections = outline(root)
    lines = [x for section in sections for line in section.lines for x in line.hidden or [line]]
    is_short = sum(len(line.text) for line in lines) <= _MAX_HIGHLIGHTED
    paint, parts = markup.highlighted if is_short else _with_op_marked, {}
    # The entry comes first, and then the shortest, which leave what they do not need to the rest.
    order = sorted(enumerate(sections), key=lambda s: (not s[1].is_entry, len(s[1].lines)))
    left = MAX_SIZE
    for done, (i, section) in enumerate(order):
        share = left * 4 // 5 if section.is_entry else left // (len(order) - done)
        parts[i] = _fitted(section, share, paint)
        left -= len(parts[i])
    return markup.page(markup.lines_of_code("".join(parts[i] for i in sorted(parts))))


def _with_op_marked(line: str) -> str:
    return _OP_NAME.sub(r"\1<b>\2</b>", escape(line))


def _size(section: Section) -> str:
    count = sum(len(line.hidden) or 1 for line in section.lines)
    return f"{count} line{'s' * (count > 1)}"


def _fitted(section: Section, share: int, paint: Callable[[str], str]) -> str:
    """As many of the section's lines as `share` allows."""
    head, *body = section.lines
    most = min(len(body), share // 20)
    while most >= 0:
        if section.name is None or not body:
            shown = _lines([head, *within(body, most)], paint)
        else:
            title = paint(head.text)
            title += "" if escape(section.name) in title else escape(f" @{section.name}")
            title += f'<span class="size">  // {_size(section)}</span>' * (not section.is_entry)
            shown = folded(title, _lines(within(body, most), paint), is_open=section.is_entry)
        if len(shown) <= share:
            return shown
        most = min(most * share // len(shown), most - 1)
    return f"{escape(head.text.strip() if section.name is None else f'  @{section.name}')}\n"


def _lines(lines: Sequence[Line], paint: Callable[[str], str]) -> str:
    parts = []
    for (place, is_run), group in itertools.groupby(lines, lambda x: (x.place, bool(x.hidden))):
        if is_run:
            for run in group:
                title = markup.coloured(run.text, markup.GREY)
                parts.append(folded(title, _lines(within(run.hidden, _MAX_RUN), paint)))
        else:
            body = "\n".join(paint(line.text) for line in group)
            parts.append(
                f'<div title="{escape(_hint(place))}">{body}</div>'
                if place
                else f"<div>{body}</div>"
            )
    return "".join(parts)


def _hint(place: Place) -> str:
    quoted = source_line(place).strip()[:_MAX_QUOTE] if place.filename.endswith(".py") else ""
    return f"{markup.file_label(place.filename)}:{place.line}\n{quoted}".strip()
