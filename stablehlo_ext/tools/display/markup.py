"""The pieces of HTML that the displays share. None needs JavaScript."""

from __future__ import annotations

import html
import importlib
import os
import sys
from collections.abc import Iterable, Sequence

from stablehlo_ext.core.text import harmless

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
# `div.sx` is repeated to outweigh the notebook's own rules for tables.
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
.sx .gone {{background:{RED}26}} .sx .came {{background:{GREEN}30}} .sx .gap {{background:#8882}}
""" + " ".join(f".sx .sx{name} {{color:{colour}}}" for name, colour in _TOKENS.values())


def escape(text: str) -> str:
    return html.escape(harmless(text))


def shortened(line: str) -> str:
    return line if len(line) <= MAX_LINE_LENGTH else f"{line[:MAX_LINE_LENGTH]} ..."


def file_label(filename: str) -> str:
    """A notebook's cell goes by its number, not by the file that the kernel makes up for it."""
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    cell = shell and shell.compile.format_code_name(filename)
    return " ".join(cell) if cell else os.path.basename(filename)


def page(*parts: str) -> str:
    # The two other classes keep MathJax from reading dollar signs in the IR as formulas.
    body = "".join(parts)
    return f'<div class="sx tex2jax_ignore mathjax_ignore"><style>{_STYLE}</style>{body}</div>'


def coloured(text: str, colour: str) -> str:
    return f'<span style="color:{colour}">{escape(text)}</span>'


def code(text: object) -> str:
    return f'<span class="code">{escape(shortened(str(text)))}</span>'


def lines_of_code(markup: str) -> str:
    # An untrusted notebook loses its style sheets, but must not lose its line ends.
    return f'<div class="ir" style="white-space:pre;{_MONOSPACE}">{markup}</div>'


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def row(tag: str, cells: Sequence[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{cell}</{tag}>" for cell in cells) + "</tr>"

    head = f"<thead>{row('th', headings)}</thead>" if headings else ""
    return f"<table>{head}<tbody>{''.join(row('td', cells) for cells in rows)}</tbody></table>"


def folded(title: str, body: str, *, is_open: bool = False) -> str:
    return f"<details{' open' * is_open}><summary>{title}</summary>{body}</details>"


def highlighted(line: str) -> str:
    """A line at a time, so that a string that was cut short cannot colour the rest."""
    try:
        lexer = importlib.import_module("mlir_pygments").MLIRLexer()
    except ImportError:
        return escape(line)
    pieces = []
    for kind, token in lexer.get_tokens(line):
        spelled = str(kind).removeprefix("Token.")
        name = next((name for key, (name, _) in _TOKENS.items() if spelled.startswith(key)), None)
        pieces.append(f'<span class="sx{name}">{escape(token)}</span>' if name else escape(token))
    return "".join(pieces).rstrip("\n")
