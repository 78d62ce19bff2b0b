"""The syntax of StableHLO's `check` dialect, which jaxlib lacks.

Before parsing, the text of each check op is rewritten as a custom call on the same lines, which
any pass and any file format accepts. After printing, it is rewritten back. MLIR still parses the
literals and the types.
"""

from __future__ import annotations

import dataclasses
import re

from stablehlo_ext._bindings import ir
from stablehlo_ext.core.brackets import split_types
from stablehlo_ext.core.diagnostics import Diagnostic, ParseError
from stablehlo_ext.core.operations import CUSTOM_CALL, find_ops, target_of
from stablehlo_ext.core.origin import Source

PREFIX = b"check.expect_"
TARGET = "check.dialect."
FORMS = {
    "expect_eq": "%a, %b : TYPE",
    "expect_eq_const": "%a, dense<...> : TYPE",
    "expect_almost_eq": "%a, %b[, tolerance = X] : TYPE",
    "expect_almost_eq_const": "%a, dense<...> : TYPE[, tolerance = X]",
    "expect_close": "%a, %b, max_ulp_difference = N[, min_ulp_difference = N] : TYPE, TYPE",
    "expect_serialized_eq": '%a, probe_id = "ID"[, iter = N] : TYPE',
}
# Each keyword, with its attribute and that attribute's type.
_KEYWORDS = {
    "tolerance": ("tolerance", "f64"),
    "max_ulp_difference": ("max_ulp_difference", "ui64"),
    "min_ulp_difference": ("min_ulp_difference", "ui64"),
    "probe_id": ("probe_id", ""),
    "iter": ("iteration", "ui32"),
}
_EFFECT = "has_side_effect = true"

_STRING, _COMMENT = r'"(?:[^"\\\n]++|\\.)*+"', r"//[^\n]*+"
_ = rf"(?:\s++|{_COMMENT})*+"


def _bracketed(opening: str, closing: str, depth: int = 6) -> str:
    inner = f"|{_bracketed(opening, closing, depth - 1)}" if depth else ""
    return rf'\{opening}(?:[^"/\{opening}\{closing}]++|{_STRING}|{_COMMENT}|/{inner})*+\{closing}'


_ANGLES, _BRACES, _NAME = _bracketed("<", ">"), _bracketed("{", "}"), r"[\w$.-]++"
_VALUE, _TYPE = rf"%{_NAME}(?:#[0-9]+)?", rf"(?:tensor{_}{_ANGLES}|!{_NAME})"
_LITERAL = rf"(?:dense|dense_resource|sparse){_}{_ANGLES}{_}:{_}(?P<literal_type>{_TYPE})"
_KEYWORD = rf",{_}(\w+){_}={_}({_STRING}|[-+.\w]++)(?:{_}:{_}[su]?[fi][0-9]+\b)?"
_START = re.compile(
    rf'(?<!@)"check\.(?P<generic>expect_\w+)"(?={_}\({_}[%)])|{_STRING}|{_COMMENT}'
    r"|(?<![\w$.@%#!^<-])check\.(?P<name>expect_\w+)(?![\w.$]|\s*[=,}])"  # Skips attribute names.
)
_CUSTOM = re.compile(
    rf"{_}(?P<a>{_VALUE})(?:{_},{_}(?:(?P<b>{_VALUE})|(?P<literal>{_LITERAL}|#{_NAME})))?"
    rf"(?P<keywords>(?:{_}{_KEYWORD})*)(?:{_}(?P<before>{_BRACES}))?"
    rf"(?:{_}:{_}(?P<after>{_BRACES})?{_}(?P<type>{_TYPE})(?:{_},{_}(?P<other>{_TYPE}))?)?"
)
_GENERIC = re.compile(
    rf"{_}(?P<operands>{_bracketed('(', ')', 0)})"
    rf"(?:{_}<{_}(?P<before>{_BRACES}){_}>)?(?:{_}(?P<after>{_BRACES}))?"
)
_PRINTED = re.compile(
    rf'^(?P<indent> *)(?:{CUSTOM_CALL} @{TARGET}(?P<name>\w+)|"{CUSTOM_CALL}")'
    r"\((?P<operands>[^()]*)\)"
    rf'(?: <\{{[^\n]*?call_target_name = "{TARGET}(?P<generic>\w+)"[^\n]*?\}}>)?'
    rf"(?: (?P<attributes>{_BRACES}))? : \((?P<types>[^\n]*?)\) -> \(\)",
    re.MULTILINE,
)


def to_calls(source: Source, context: ir.Context) -> bytes:
    """Returns the source with each check op written as a custom call."""
    text = source.text.decode("latin-1")  # Latin-1 round-trips any bytes.
    pieces, position = [], 0
    for start in _START.finditer(text):
        name = start["generic"] or start["name"]
        if name is None or start.start() < position:
            continue
        op = (_GENERIC if start["generic"] else _CUSTOM).match(text, start.end())
        rest = None
        if op and name in FORMS:
            rest = f"{op['operands']} {_attributes(op)}" if start["generic"] else _custom(name, op)
        if op is None or rest is None:
            raise _syntax_error(name, source, start.start(), context)
        missing_lines = "\n" * (op[0].count("\n") - rest.count("\n"))
        pieces += [text[position : start.start()], f"{CUSTOM_CALL} @{TARGET}{name}"]
        pieces.append(rest + missing_lines)
        position = op.end()
    return "".join([*pieces, text[position:]]).encode("latin-1")


def _attributes(op: re.Match[str], *more: str) -> str:
    written = [part[1:-1] for part in op.group("before", "after") if part]
    return "{" + ", ".join([_EFFECT, *more, *(w for w in written if not re.fullmatch(_, w))]) + "}"


def _custom(name: str, op: re.Match[str]) -> str | None:
    """Returns the call's text after its target, or None if `op` has the wrong syntax."""
    form, more = FORMS[name], []
    parts = {"b": "%b" in form, "literal": "dense" in form, "other": "TYPE, TYPE" in form}
    if any(
        bool(op[part]) != wanted for part, wanted in (parts | {"type": "dense" not in form}).items()
    ):
        return None
    for keyword, value in re.findall(f"{_COMMENT}|{_KEYWORD}", op["keywords"]):
        if keyword and f", {keyword} =" not in form:
            return None
        if keyword:
            attribute, type = _KEYWORDS[keyword]
            if type == "f64" and re.fullmatch(r"[0-9]+([eE][-+]?[0-9]+)?", value):
                value = re.sub("^[0-9]+", r"\g<0>.0", value)  # MLIR's floats need a point.
            more.append(f"{attribute} = {value}" + f" : {type}" * bool(type))
    type = op["type"] or op["literal_type"]
    if op["literal"]:
        more.append(f"value = {op['literal']}")
        alias = (
            None if type else re.search(rf"{re.escape(op['literal'])}\s*={_}{_LITERAL}", op.string)
        )
        type = alias["literal_type"] if alias else type
    operands = ", ".join(filter(None, op.group("a", "b")))
    types = ", ".join([type or "", op["other"] or type][: 2 if op["b"] else 1])
    types = " ".join(re.sub(_COMMENT, "", types).split())
    return f"({operands}) {_attributes(op, *more)} : ({types}) -> ()" if type else None


def _syntax_error(name: str, source: Source, offset: int, context: ir.Context) -> ParseError:
    line = source.first_line + source.text.count(b"\n", 0, offset)
    location = ir.Location.file(
        source.name, line, offset - source.text.rfind(b"\n", 0, offset), context
    )
    cause = f"is unknown: the check ops are {', '.join(FORMS)}"
    if name in FORMS:
        cause = f"must have the form `check.{name} {FORMS[name]}`"
    return ParseError(diagnostics=[Diagnostic("error", "check", f"check.{name} {cause}", location)])


def at_original_column(found: Diagnostic, source: Source, rewritten: Source) -> Diagnostic:
    """Moves a diagnostic on a rewritten line to the line's start, since its column is wrong."""
    if not (found.location and (loc := found.place)):
        return found
    if (line := source.lines.get(loc.line, b"")) == rewritten.lines.get(loc.line, b""):
        return found
    column = len(line) - len(line.lstrip()) + 1
    location = ir.Location.file(loc.filename, loc.line, column, found.location.context)
    return dataclasses.replace(found, location=location)


def has_calls(root: ir.Operation) -> bool:
    """Returns whether `root` holds a custom call that stands for a check op."""
    return any(target_of(call).startswith(TARGET) for call in find_ops(root, {CUSTOM_CALL}))


def from_calls(printed: bytes) -> bytes:
    """Undoes `to_calls` in printed IR."""
    return _PRINTED.sub(_as_op, printed.decode("latin-1")).encode("latin-1")


def _as_op(call: re.Match[str]) -> str:
    if (name := call["name"] or call["generic"]) not in FORMS:
        return call[0]
    entries = [entry for entry in split_types((call["attributes"] or "")[1:-1]) if entry != _EFFECT]
    if call["generic"]:
        braces = f" {{{', '.join(entries)}}}" * bool(entries)
        return (
            f'{call["indent"]}"check.{name}"({call["operands"]}){braces} : ({call["types"]}) -> ()'
        )
    by_name = {entry.partition(" = ")[0]: entry for entry in entries}
    words = [call["operands"]]
    if is_const := name.endswith("_const"):
        words.append(by_name.pop("value", "").removeprefix("value = "))
    for keyword, (attribute, type) in _KEYWORDS.items():
        if attribute in by_name and f", {keyword} =" in FORMS[name]:
            value = by_name.pop(attribute).partition(" = ")[2]
            words.append(f"{keyword} = {value.partition(' : ')[0] if type else value}")
    braces = f" {{{', '.join(by_name.values())}}}" * bool(by_name)
    types = call["types"] if name == "expect_close" else split_types(call["types"])[0]
    suffix = "" if is_const else f" : {types}"
    return f"{call['indent']}check.{name} {', '.join(words)}{braces}{suffix}"
