"""Displays a module or an op as text or as HTML, folded and limited in size."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Sequence

from stablehlo_ext.core.diagnostics import FileLineCol, source_line
from stablehlo_ext.core.escaping import escape_controls
from stablehlo_ext.core.operations import Root
from stablehlo_ext.notebook.outline import Line, Section, elide_middle, outline
from stablehlo_ext.reports import markup
from stablehlo_ext.reports.markup import escape, folded

# The limit in characters of HTML. Once it is reached, further functions show only their names.
MAX_SIZE = 600_000
_MAX_HIGHLIGHTED = 40_000  # In characters of IR. Highlighting makes the HTML four times as long.
_MAX_RUN, _MAX_TEXT_LINES, _MAX_QUOTE = 40, 200, 100
_OP_NAME = re.compile(r"^( *(?:%[^=]*= )?)([\w.]+)")


def text(root: Root) -> str:
    """Returns `root` as text. In a long module, functions other than the entry take one line."""
    sections = outline(root)
    lines = [x for section in sections for line in section.lines for x in line.hidden or [line]]
    if len(lines) > _MAX_TEXT_LINES:
        lines = []
        for section in sections:
            if section.is_entry or section.name is None:
                lines += elide_middle(section.lines, _MAX_TEXT_LINES)
            else:
                lines.append(Line(f"  func @{section.name}  // {_size(section)}"))
    return escape_controls("\n".join(line.text for line in lines))


def html(root: Root) -> str:
    """Returns `root` as HTML of about `MAX_SIZE` characters at most."""
    sections = outline(root)
    lines = [x for section in sections for line in section.lines for x in line.hidden or [line]]
    is_short = sum(len(line.text) for line in lines) <= _MAX_HIGHLIGHTED
    highlight, parts = markup.highlighted if is_short else _with_op_marked, {}
    # Space goes to the entry first, then from the shortest section up, so unused space passes on.
    order = sorted(enumerate(sections), key=lambda s: (not s[1].is_entry, len(s[1].lines)))
    remaining = MAX_SIZE
    for done, (i, section) in enumerate(order):
        budget = remaining * 4 // 5 if section.is_entry else remaining // (len(order) - done)
        parts[i] = _section_html(section, budget, highlight)
        remaining -= len(parts[i])
    return markup.page(markup.lines_of_code("".join(parts[i] for i in sorted(parts))))


def _with_op_marked(line: str) -> str:
    return _OP_NAME.sub(r"\1<b>\2</b>", escape(line))


def _size(section: Section) -> str:
    count = sum(len(line.hidden) or 1 for line in section.lines)
    return f"{count} line{'s' * (count > 1)}"


def _section_html(section: Section, budget: int, highlight: Callable[[str], str]) -> str:
    """Returns the HTML of `section`, with lines elided until it fits in `budget` characters."""
    head, *body = section.lines
    limit = min(len(body), budget // 20)
    while limit >= 0:
        if section.name is None or not body:
            shown = _lines_html([head, *elide_middle(body, limit)], highlight)
        else:
            title = highlight(head.text)
            title += "" if escape(section.name) in title else escape(f" @{section.name}")
            title += f'<span class="size">  // {_size(section)}</span>' * (not section.is_entry)
            shown = folded(
                title, _lines_html(elide_middle(body, limit), highlight), is_open=section.is_entry
            )
        if len(shown) <= budget:
            return shown
        limit = min(limit * budget // len(shown), limit - 1)
    return f"{escape(head.text.strip() if section.name is None else f'  @{section.name}')}\n"


def _lines_html(lines: Sequence[Line], highlight: Callable[[str], str]) -> str:
    parts = []
    for (location, is_run), group in itertools.groupby(
        lines, lambda x: (x.location, bool(x.hidden))
    ):
        if is_run:
            for run in group:
                title = markup.coloured(run.text, markup.GREY)
                parts.append(
                    folded(title, _lines_html(elide_middle(run.hidden, _MAX_RUN), highlight))
                )
        else:
            body = "\n".join(highlight(line.text) for line in group)
            parts.append(
                f'<div title="{escape(_tooltip(location))}">{body}</div>'
                if location
                else f"<div>{body}</div>"
            )
    return "".join(parts)


def _tooltip(location: FileLineCol) -> str:
    quoted = source_line(location).strip()[:_MAX_QUOTE] if location.filename.endswith(".py") else ""
    return f"{markup.file_label(location.filename)}:{location.line}\n{quoted}".strip()
