"""A summary, as tables and a picture."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from stablehlo_ext.core.escaping import printable
from stablehlo_ext.reports import markup
from stablehlo_ext.reports.markup import GREY, code, escape, folded, table

if TYPE_CHECKING:
    from stablehlo_ext.reports.summary import Summary

_MAX_ROWS, _MAX_OPEN_ROWS, _MAX_FUNCTIONS, _MAX_NAME = 200, 10, 30, 28
# The picture's measures, in pixels.
_CHARACTER, _BOX, _ROW, _GAP = 7.3, 22, 30, 64


def html(summary: Summary) -> str:
    title = f"@{printable(summary.entry)}" if summary.entry is not None else "No entry function"
    facts = {"sizes": ", ".join(summary.sizes) or "none named", **summary._facts()}
    calls = [
        (code(f"@{printable(c.target)}"), str(c.uses), _place(c.first_place), escape(c.remedy))
        for c in summary.custom_calls
    ]
    most = max(summary.ops.values())
    ops = [(code(name), str(count), _bar(count / most)) for name, count in summary.ops.items()]
    steps = [
        (escape(markup.shortened(o.what)), escape(o.stops), code(o.fix.partition(", or --")[0]))
        for o in summary.obstacles
    ]
    is_runnable = all(obstacle.is_automatic for obstacle in summary.obstacles)
    return markup.page(
        f"<div><b>{code(title)}</b></div>",
        '<div style="display:flex;flex-wrap:wrap;gap:0 2em;align-items:flex-start">',
        _table(
            ["", "type"], _runs("argument", summary.arguments) + _runs("result", summary.results)
        ),
        table([], [(escape(name), escape(fact)) for name, fact in facts.items()]),
        _table(["op", "count", ""], ops),
        "</div>",
        _call_graph(summary.call_graph, summary.entry),
        _table(["custom call", "count", "first place", ""], calls),
        "<div><b>Verdict:</b> ",
        markup.coloured(summary.verdict, markup.GREEN if is_runnable else markup.AMBER),
        "</div>",
        _table(["what", "stops", "fix"], steps),
    )


def _place(place: str | None) -> str:
    filename, *numbers = (place or "").rsplit(":", 2)
    label = code(":".join([markup.file_label(filename), *numbers[:1]]))
    return f'<span title="{escape(markup.shortened(place or ""))}">{label}</span>'


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    first, rest = rows[:_MAX_OPEN_ROWS], rows[_MAX_OPEN_ROWS:]
    title = f"{len(rest)} more" + f", of which {_MAX_ROWS} are shown" * (len(rest) > _MAX_ROWS)
    more = folded(title, table([], rest[:_MAX_ROWS])) if rest else ""
    return f'<div style="margin-bottom:.4em">{table(headings, first)}{more}</div>' if rows else ""


def _runs(noun: str, types: Sequence[str]) -> list[tuple[str, str]]:
    """A row for each run of one type. Those with named sizes come first, ahead of the weights."""
    rows = []
    for type, group in itertools.groupby(enumerate(types), lambda pair: pair[1]):
        first, *others = (i for i, _ in group)
        label = f"{noun}s {first} to {others[-1]}" if others else f"{noun} {first}"
        rows.append((type.startswith(("tensor", "tuple", "!")), label, code(type)))
    return [row[1:] for row in sorted(rows, key=lambda row: row[0])]


def _bar(share: float) -> str:
    size = f"height:.7em;width:{share * 80:.0f}px"
    return f'<div style="{size};margin-top:.4em;background:{GREY}"></div>'


def _call_graph(graph: Mapping[str, Mapping[str, int]], entry: str | None) -> str:
    """Callers stand to the left of their callees, and a number counts several calls."""
    depth = {name: 0 for name in [entry or next(iter(graph), "")] if name in graph}
    for caller in (order := list(depth)):
        for callee in [c for c in graph[caller] if c in graph and c not in depth]:
            if len(depth) < _MAX_FUNCTIONS:
                depth[callee] = 0
                order.append(callee)
    edges = [(a, b, count) for a in depth for b, count in graph[a].items() if b in depth]
    if not edges:
        return ""
    for _ in depth:  # Bounded, because calls may be recursive.
        for a, b, _ in edges:
            depth[b] = depth[b] if a == b else min(max(depth[b], depth[a] + 1), len(depth))
    boxes, x, shapes = {}, 1.0, []
    for level in sorted(set(depth.values())):
        labels = {name: _label(name) for name in order if depth[name] == level}
        width = max(map(len, labels.values())) * _CHARACTER + 16
        for row, (name, label) in enumerate(labels.items()):
            boxes[name] = x, x + width, (y := row * _ROW + 1) + _BOX / 2
            shapes.append(
                f'<rect x="{x:.0f}" y="{y}" width="{width:.0f}" height="{_BOX}" rx="4" '
                f'fill="var(--jp-layout-color1,#8882)" stroke="{GREY}"/>'
                f'<text x="{x + 8:.0f}" y="{y + 15}">{escape(label)}</text>'
            )
        x += width + _GAP
    lines = [_edge(boxes[a][1], boxes[a][2], boxes[b][0], boxes[b][2], n) for a, b, n in edges]
    height, left_out = max(box[2] for box in boxes.values()) + _BOX, len(graph) - len(depth)
    note = markup.coloured(f"{left_out} more functions are not drawn.", GREY) * bool(left_out)
    return (
        '<div style="overflow-x:auto"><svg role="img" aria-label="call graph" '
        f'width="{x - _GAP + 1:.0f}" height="{height:.0f}" font-family="monospace" font-size="12" '
        f'fill="currentColor" style="max-width:none;margin:.4em 0">{"".join(lines + shapes)}</svg>'
        f"</div><div>{note}</div>"
    )


def _label(name: str) -> str:
    spelled = printable(name)
    return f"@{spelled}" if len(spelled) <= _MAX_NAME else f"@{spelled[: _MAX_NAME - 3]}..."


def _edge(x: float, y: float, to_x: float, to_y: float, count: int) -> str:
    bend = to_x - _GAP / 2
    curve = f"M{x:.0f} {y:.0f} C{bend:.0f} {y:.0f} {bend - 8:.0f} {to_y:.0f} {to_x:.0f} {to_y:.0f}"
    place = f'x="{to_x - 8:.0f}" y="{to_y - 4:.0f}" text-anchor="end" font-size="10"'
    label = f"<text {place}>{count}</text>" * (count > 1)
    return f'<path d="{curve} m-6 -3 l6 3 l-6 3" fill="none" stroke="{GREY}"/>{label}'
