"""Displays a `Diff` as a side-by-side HTML table."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING

from stablehlo_ext.reports import markup

if TYPE_CHECKING:
    from stablehlo_ext.reports.diff import Diff

_MAX_SIZE = 400_000
_MAX_CHANGE = 40  # In rows. One long decomposition must not crowd out the other changes.


def html(diff: Diff) -> str:
    if not diff:
        return markup.page("No difference.")
    changes = [change for hunk in diff._hunks for change in hunk if change[0] != "equal"]
    removed, added = sum(c[2] - c[1] for c in changes), sum(c[4] - c[3] for c in changes)
    rows, size = [], 0
    for row in _rows(diff):
        if (size := size + len(row)) > _MAX_SIZE:
            rows.append(_note("The rest is left out; print() shows it all."))
            break
        rows.append(row)
    head = (
        f"<tr><th>before {markup.coloured(f'-{removed}', markup.RED)}</th>"
        f"<th>after {markup.coloured(f'+{added}', markup.GREEN)}</th></tr>"
    )
    return markup.page(
        f'<div class="long"><table class="diff"><thead>{head}</thead><tbody>',
        *rows,
        "</tbody></table></div>",
    )


def _note(text: str) -> str:
    return f'<tr><td colspan="2" class="gap">{markup.coloured(text, markup.GREY)}</td></tr>'


def _cell(line: str | None, style: str, sign: str) -> str:
    if line is None:
        return "<td></td>"
    return f'<td class="{style}">{sign}{markup.escape(markup.shortened(line))}</td>'


def _rows(diff: Diff) -> Iterator[str]:
    for hunk in diff._hunks:
        yield _note(f"line {hunk[0][1] + 1}")
        for tag, a, a_end, b, b_end in hunk:
            styles = [("", " ")] * 2 if tag == "equal" else [("removed", "-"), ("added", "+")]
            pairs = list(itertools.zip_longest(diff._before[a:a_end], diff._after[b:b_end]))
            for old, new in pairs[:_MAX_CHANGE]:
                yield f"<tr>{_cell(old, *styles[0])}{_cell(new, *styles[1])}</tr>"
            if len(pairs) > _MAX_CHANGE:
                yield _note(
                    f"{len(pairs) - _MAX_CHANGE} more rows of this change; print() shows them"
                )
