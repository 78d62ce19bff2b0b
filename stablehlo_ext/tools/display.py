"""IR, adaptors and diagnostics as HTML. Everything that comes from the IR is escaped."""

from __future__ import annotations

import html
import importlib
from collections.abc import Iterable, Sequence
from typing import Any

from stablehlo_ext.core.diagnostics import Diagnostic
from stablehlo_ext.core.operations import Root
from stablehlo_ext.core.text import harmless, printable
from stablehlo_ext.ops.adaptor import CustomCallAdaptor
from stablehlo_ext.ops.declared import DeclaredCall, describe, rule_verdicts

_MAX_ELEMENTS = 16
_MAX_LINES = 200
_MAX_LINE_LENGTH = 600

# Mid-tones on the page's own background, so that one palette serves light and dark themes.
_RED, _GREEN, _AMBER, _GREY = "#e5484d", "#2a9650", "#bf7c00", "#858b94"
_TOKEN_COLOURS = {
    "Comment": _GREY,
    "Keyword": "#1496a0",
    "Literal.String": _GREEN,
    "Literal": _AMBER,
    "Name.Variable": "#3b82e6",
    "Name.Function": "#d6549c",
    "Name.Builtin": "#9a6be0",
    "Name.Label": _GREY,
}
_CELL = "text-align:left;vertical-align:top;padding:.2em .7em"
# Keeps MathJax from reading dollar signs in the IR as formulas.
_NO_MATH = "tex2jax_ignore mathjax_ignore"
_MONOSPACE = "font-family:var(--jp-code-font-family,monospace);font-size:13px"
_PRE = (
    f"{_MONOSPACE};margin:0;padding:.3em 0;background:none;line-height:1.35;white-space:pre;"
    f"overflow-x:auto;scrollbar-width:thin;scrollbar-color:{_GREY} transparent"
)


def escape(text: str) -> str:
    return html.escape(harmless(text))


def ir_text(root: Root) -> str:
    """The IR, with big constants, very long lines and the middle of a very long module elided."""
    text = root.operation.get_asm(large_elements_limit=_MAX_ELEMENTS)
    lines = str(text).rstrip("\n").split("\n")
    if len(lines) > _MAX_LINES:
        head, tail = _MAX_LINES * 3 // 4, _MAX_LINES // 4
        note = f"// ... {len(lines) - head - tail} lines elided; print() shows them all"
        lines = [*lines[:head], note, *lines[-tail:]]
    return "\n".join(
        line if len(line) <= _MAX_LINE_LENGTH else f"{line[:_MAX_LINE_LENGTH]} ..."
        for line in lines
    )


def ir_html(root: Root) -> str:
    return f'<pre style="{_PRE}">{_highlight(ir_text(root))}</pre>'


def _highlight(text: str) -> str:
    try:
        lexer = importlib.import_module("mlir_pygments").MLIRLexer()
    except ImportError:
        return escape(text)
    pieces = []
    # A line at a time, so that a string that was cut short cannot colour the rest.
    for line in text.split("\n"):
        for kind, token in lexer.get_tokens(line):
            name = str(kind).removeprefix("Token.")
            colour = next((c for key, c in _TOKEN_COLOURS.items() if name.startswith(key)), None)
            pieces.append(_coloured(token, colour) if colour else escape(token))
    return "".join(pieces).rstrip("\n")


def _coloured(text: str, colour: str) -> str:
    return f'<span style="color:{colour}">{escape(text)}</span>'


def _code(text: object) -> str:
    return f'<span style="{_MONOSPACE}">{escape(str(text)[:_MAX_LINE_LENGTH])}</span>'


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def row(tag: str, cells: Sequence[str]) -> str:
        return "<tr>" + "".join(f'<{tag} style="{_CELL}">{c}</{tag}>' for c in cells) + "</tr>"

    body = "".join(row("td", cells) for cells in rows)
    return (
        f'<table class="{_NO_MATH}" style="margin:.3em 0 .8em;table-layout:auto">'
        f"<thead>{row('th', headings)}</thead><tbody>{body}</tbody></table>"
    )


def adaptor_html(adaptor: CustomCallAdaptor) -> str:
    target = _code(f"@{printable(adaptor.call_target_name)}")
    title = f'<div class="{_NO_MATH}"><b>{target}</b></div>'
    if isinstance(adaptor, DeclaredCall):
        return title + _fields_table(adaptor) + _rules_table(adaptor)
    return title + _arguments_table(adaptor) + diagnostics_html(adaptor.diagnose())


def _read(adaptor: CustomCallAdaptor, name: str) -> Any:
    try:
        return getattr(adaptor, name)
    except ValueError:
        return "(unreadable)"


def _arguments_table(call: CustomCallAdaptor) -> str:
    names = (
        "operands results result_shapes backend_config api_version has_side_effect "
        "called_computations operand_output_aliases operand_layouts result_layouts "
        "result_tilings extra_attributes"
    )
    found = {name: _read(call, name) for name in names.split()}
    rows = [(name, _code(describe(value))) for name, value in found.items() if value]
    return _table(["argument", "value"], rows)


def _fields_table(adaptor: DeclaredCall) -> str:
    rows = [
        (escape(field.label), escape(name), _code(describe(_read(adaptor, name))))
        for name, field in type(adaptor).fields.items()
    ]
    return _table(["label", "name", "found"], rows)


def _rules_table(adaptor: DeclaredCall) -> str:
    rows = []
    for rule, found in rule_verdicts(adaptor):
        status, colour = ("not checked", _GREY) if found is None else ("✓ held", _GREEN)
        if found:
            is_error = any(diagnostic.severity == "error" for diagnostic in found)
            status, colour = ("✗ broken", _RED) if is_error else ("! warning", _AMBER)
        causes = [
            d.message.partition("): ")[2].removeprefix(f"expects {rule.text}, ")
            for d in found or ()
        ]
        text = "<br>".join([escape(rule.text), *[_coloured(cause, colour) for cause in causes]])
        rows.append((escape(rule.label), _coloured(status.replace(" ", "\xa0"), colour), text))
    return _table(["label", "status", "expects"], rows)


def diagnostics_html(diagnostics: Iterable[Diagnostic]) -> str:
    return "".join(f'<pre style="{_PRE}">{escape(d.render())}</pre>' for d in diagnostics)
