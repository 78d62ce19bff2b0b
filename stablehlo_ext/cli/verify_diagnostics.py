"""`--verify-diagnostics`: checks diagnostics against the `expected-*` comments in the source."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterable, Iterator

from stablehlo_ext._bindings import ir
from stablehlo_ext.core.diagnostics import Diagnostic, Severity, quote_source
from stablehlo_ext.core.origin import Source

_DESIGNATOR = re.compile(r"expected-(error|warning|note|remark)")
_EXPECTATION = re.compile(
    _DESIGNATOR.pattern + r"(-re)? *(?:@ *([+-][0-9]{1,9}|above|below|unknown))? *\{\{(.*)\}\}\s*$"
)
# LLVM's regular expressions are POSIX, whose named classes Python lacks.
_POSIX_CLASSES = {
    "alnum": "a-zA-Z0-9",
    "alpha": "a-zA-Z",
    "blank": r" \t",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r"\s",
    "upper": "A-Z",
    "xdigit": "0-9a-fA-F",
}


@dataclasses.dataclass
class _Expectation:
    severity: str
    text: str
    pattern: re.Pattern[str]
    written_at: ir.Location
    line: int | None  # None stands for a diagnostic with no location.
    is_met: bool = False


def check_expectations(
    diagnostics: Iterable[Diagnostic],
    source: Source,
    context: ir.Context,
    *,
    only_expected: bool = False,
) -> list[Diagnostic]:
    """Returns an error for each unexpected diagnostic, and for each unmet expectation."""
    problems: list[Diagnostic] = []
    by_line: dict[int | None, list[_Expectation]] = {}
    for found in _read(source, context):
        if isinstance(found, Diagnostic):
            problems.append(found)
        else:
            by_line.setdefault(found.line, []).append(found)

    for diagnostic in (d for top in diagnostics for d in (top, *top.notes)):
        loc = diagnostic.place
        is_elsewhere = loc is not None and loc.filename != source.name
        candidates = [] if is_elsewhere else by_line.get(loc.line if loc else None, [])
        matching = [e for e in candidates if e.pattern.search(diagnostic.message)]
        met = [e for e in matching if e.severity == diagnostic.severity]
        # A diagnostic meets at most one expectation, but an expectation may match many.
        for expectation in [e for e in met if not e.is_met][:1]:
            expectation.is_met = True
        if not met and not only_expected:
            message = f"unexpected {diagnostic.severity}: {diagnostic.message}"
            if matching:
                message += f" (expected-{matching[0].severity} has the wrong severity)"
            problems.append(_problem(message, diagnostic.location))

    for unmet in (e for expectations in by_line.values() for e in expectations if not e.is_met):
        message = f'expected {unmet.severity} "{unmet.text}" was not produced'
        problems.append(_problem(message, unmet.written_at))
    return quote_source(problems, source)


def _problem(
    message: str, location: ir.Location | None, severity: Severity = "error"
) -> Diagnostic:
    return Diagnostic(severity, "expected", message, location)


def _read(source: Source, context: ir.Context) -> Iterator[_Expectation | Diagnostic]:
    if b"expected-" not in source.text:
        return
    lines = {n: line.decode(errors="replace") for n, line in source.lines.items()}
    matches = {
        n: _EXPECTATION.search(line) for n, line in lines.items() if _DESIGNATOR.search(line)
    }
    for number, match in matches.items():
        column = lines[number].index("expected-") + 1
        location = ir.Location.file(source.name, number, column, context)
        if match is None:
            # Only a warning: mlir-opt ignores these, and existing suites have some.
            if "{{" in lines[number]:
                yield _problem("this expectation is malformed, and ignored", location, "warning")
            continue
        severity, is_regex, offset, wanted = match.groups()
        line: int | None = None
        if offset in ("above", "below"):
            # The nearest line that is not itself an expectation.
            line = number
            while matches.get(line):
                line += 1 if offset == "below" else -1
        elif offset != "unknown":
            line = number + int(offset or 0)
        try:
            pattern = re.compile(_as_regex(wanted) if is_regex else re.escape(wanted))
        except (re.error, OverflowError, RecursionError) as error:
            yield _problem(f"invalid regular expression: {error}", location)
        else:
            yield _Expectation(severity, wanted, pattern, location, line)


def _as_regex(wanted: str) -> str:
    """Converts the text of an `-re` expectation, where only `{{...}}` is a regex, to Python's."""
    parts = re.split(r"\{\{(.*?)\}\}(?!\})", wanted)
    if any("{{" in literal for literal in parts[::2]):
        raise re.error("found '{{' with no '}}' after it")
    parts[::2] = map(re.escape, parts[::2])
    parts[1::2] = [
        "(?:" + re.sub(r"\[:(\w+):\]", lambda m: _POSIX_CLASSES.get(m[1], m[0]), part) + ")"
        for part in parts[1::2]
    ]
    return "".join(parts)
