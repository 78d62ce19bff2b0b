"""HTML helpers that the displays share. None needs JavaScript."""

from __future__ import annotations

import html
import importlib
import os
import sys
from collections.abc import Iterable, Sequence

from stablehlo_ext.core.escaping import escape_controls

MAX_LINE_LENGTH = 600

# Mid-tones on the page's own background, so that one palette serves light and dark themes.
RED, GREEN, AMBER, GREY = "#e5484d", "#2a9650", "#bf7c00", "#858b94"
# For each kind of token, a class and its colour.
_TOKENS = {
    "Comment": ("c", GREY),
    "Keyword": ("k", "#1496a0"),
    "Literal.String": ("s", GREEN),
    "Literal": ("n", AMBER),
    "Name.Variable": ("v", "#3b82e6"),
    "Name.Function": ("f", "#d6549c"),
    "Name.Builtin": ("b", "#9a6be0"),
}
_MONOSPACE = "font-family:var(--jp-code-font-family,monospace);font-size:13px"
# `.sx` is repeated to make our selectors more specific than the notebook's rules for tables.
_STYLE = f"""
.sx .ir, .sx .long {{max-height:50em;overflow:auto;scrollbar-width:thin;
  scrollbar-color:{GREY} transparent}}
.sx .ir {{line-height:1.4}} .sx .ir summary {{width:max-content;min-width:100%}}
.sx .size {{position:sticky;right:0;color:{GREY};background:var(--jp-layout-color0,Canvas)}}
.sx .ir details, .sx .ir summary {{margin:0;padding:0;border:0;font:inherit;background:none}}
.sx .ir summary {{cursor:pointer;display:block;position:relative}}
.sx .ir summary::before {{content:"\\25B8";position:absolute;left:0;color:{GREY}}}
.sx .ir details[open] > summary::before {{content:"\\25BE"}}
.sx .ir [title]:hover {{background:#8883}}
.sx .ir b {{font-weight:inherit;color:#9a6be0}}
.sx .code {{{_MONOSPACE};overflow-wrap:anywhere}}
div.sx.sx.sx table {{margin:.3em 0 .8em;table-layout:auto;font-size:13px}}
div.sx.sx.sx td, div.sx.sx.sx th {{text-align:left;vertical-align:top;padding:.2em .7em;
  max-width:none}}
div.sx.sx.sx table.diff {{table-layout:fixed;width:100%}}
div.sx.sx.sx .diff tr {{background:none}}
div.sx.sx.sx .diff td {{padding:0 .5em 0 5em;text-indent:-4.5em;white-space:pre-wrap;
  overflow-wrap:anywhere;{_MONOSPACE}}}
.sx .removed {{background:{RED}26}} .sx .added {{background:{GREEN}30}}
.sx .gap {{background:#8882}}
""" + " ".join(f".sx .sx{name} {{color:{colour}}}" for name, colour in _TOKENS.values())


def escape(text: str) -> str:
    """Escapes HTML markup and control characters in `text`."""
    return html.escape(escape_controls(text))


def shortened(line: str) -> str:
    """Cuts `line` at `MAX_LINE_LENGTH` characters."""
    return line if len(line) <= MAX_LINE_LENGTH else f"{line[:MAX_LINE_LENGTH]} ..."


def file_label(filename: str) -> str:
    """Returns the file's base name, or the cell's label if the file is a notebook cell."""
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    cell = shell and shell.compile.format_code_name(filename)
    return " ".join(cell) if cell else os.path.basename(filename)


def page(*parts: str) -> str:
    """Joins HTML `parts` into one display, with the style sheet."""
    # The two other classes keep MathJax from reading dollar signs in the IR as formulas.
    body = "".join(parts)
    return f'<div class="sx tex2jax_ignore mathjax_ignore"><style>{_STYLE}</style>{body}</div>'


def coloured(text: str, colour: str) -> str:
    """Returns `text`, escaped, in `colour`."""
    return f'<span style="color:{colour}">{escape(text)}</span>'


def code(text: object) -> str:
    """Returns `text`, shortened and escaped, in a monospace font."""
    return f'<span class="code">{escape(shortened(str(text)))}</span>'


def lines_of_code(markup: str) -> str:
    """Wraps the HTML `markup` in a scrolling monospace block that keeps its white space."""
    # The style is inline because an untrusted notebook drops style sheets, and line ends matter.
    return f'<div class="ir" style="white-space:pre;{_MONOSPACE}">{markup}</div>'


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Returns a table. The headings and cells are HTML, and are not escaped."""

    def row(tag: str, cells: Sequence[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{cell}</{tag}>" for cell in cells) + "</tr>"

    head = f"<thead>{row('th', headings)}</thead>" if headings else ""
    return f"<table>{head}<tbody>{''.join(row('td', cells) for cells in rows)}</tbody></table>"


def folded(title: str, body: str, *, is_open: bool = False) -> str:
    """Returns a collapsible block. `title` and `body` are HTML, and are not escaped."""
    return f"<details{' open' * is_open}><summary>{title}</summary>{body}</details>"


def highlighted(line: str) -> str:
    """Returns one line of IR as HTML, with syntax colours if `mlir_pygments` is installed.

    Each line is lexed alone, so that a string that was cut short cannot colour later lines.
    """
    try:
        lexer = importlib.import_module("mlir_pygments").MLIRLexer()
    except ImportError:
        return escape(line)
    pieces = []
    for kind, token in lexer.get_tokens(line):
        kind_name = str(kind).removeprefix("Token.")
        name = next((name for key, (name, _) in _TOKENS.items() if kind_name.startswith(key)), None)
        pieces.append(f'<span class="sx{name}">{escape(token)}</span>' if name else escape(token))
    return "".join(pieces).rstrip("\n")
