"""Diagnostics as values, and the errors that carry them."""

from __future__ import annotations

import contextlib
import dataclasses
import linecache
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

from stablehlo_ext._bindings import ir, send_errors_to_handlers
from stablehlo_ext.core.lifetime import record_of
from stablehlo_ext.core.origin import Source
from stablehlo_ext.core.text import harmless

Severity = Literal["error", "warning", "note", "remark"]

_COLOURS = {"error": "1;31", "warning": "1;35", "note": "1;30", "remark": "1;34"}
_QUOTED_WIDTH = 400
# A string in a printed location, with the line and column that follow a file's name.
_LOCATION_STRING = re.compile(r'"((?:[^"\\]|\\.)*)"(?::(\d+)(?::(\d+))?)?')


class Place(NamedTuple):
    """A position in a source file."""

    filename: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.filename}:{self.line}:{self.column}"


def place_of(location: ir.Location | None) -> Place | None:
    """The first position in `location`: in a JAX call stack, the innermost Python frame."""
    # The accessors of locations differ between versions, but their text does not.
    return None if location is None else place_in(str(location), location.context)


def place_in(printed: str, context: ir.Context) -> Place | None:
    for quoted, line, column in _LOCATION_STRING.findall(printed):
        if line:
            name = ir.StringAttr(ir.Attribute.parse(f'"{quoted}"', context)).value_bytes
            return Place(name.decode(errors="replace"), int(line), int(column or 0))
    return None


@dataclasses.dataclass(frozen=True, repr=False)
class Diagnostic:
    """One finding. Its `str()` is `file:line:col: severity: message`."""

    severity: Severity
    label: str
    message: str
    location: ir.Location | None = None
    notes: tuple[Diagnostic, ...] = ()
    source_line: str | None = dataclasses.field(default=None, compare=False)

    @property
    def place(self) -> Place | None:
        """The file, line and column, where the location holds them."""
        return place_of(self.location)

    def render(self, *, colour: bool = False) -> str:
        """The diagnostic as MLIR's tools show it: with its source line, a caret and its notes."""

        def paint(text: str, code: str) -> str:
            return f"\x1b[{code}m{harmless(text)}\x1b[0m" if colour else harmless(text)

        place = self.place
        severity = paint(f"{self.severity}:", _COLOURS[self.severity])
        lines = [f"{paint(f'{self._where()}:', '1')} {severity} {paint(self.message, '1')}"]
        if place and (quoted := self.source_line or source_line(place)):
            # Python's columns, which JAX records, count from 0.
            column = max(place.column - (not place.filename.endswith(".py")), 0)
            start = max(column - _QUOTED_WIDTH // 2, 0) if len(quoted) > _QUOTED_WIDTH else 0
            indent = re.sub(r"[^\t]", " ", quoted[start:column])
            lines += [harmless(quoted[start : start + _QUOTED_WIDTH]), indent + paint("^", "1;32")]
        return "\n".join(lines + [note.render(colour=colour) for note in self.notes])

    def __str__(self) -> str:
        return harmless(f"{self._where()}: {self.severity}: {self.message}")

    def _where(self) -> str:
        spelled = str(self.place or self.location)
        return "<unknown>:0:0" if spelled in ("None", "loc(unknown)") else spelled

    def __repr__(self) -> str:
        return f"<Diagnostic {self}>"

    def __reduce__(self) -> tuple[Any, ...]:
        # Locations cannot be pickled, and errors cross processes.
        return _unpickle, (self.place, vars(self) | {"location": None})


def _unpickle(place: Place | None, fields: dict[str, Any]) -> Diagnostic:
    location = ir.Location.file(*place, context=ir.Context()) if place else None
    return dataclasses.replace(Diagnostic(**fields), location=location)


def source_line(place: Place) -> str:
    """From the disk, or from a notebook's cell, which only `linecache` has."""
    if place.filename not in linecache.cache and not os.path.isfile(place.filename):
        return ""
    linecache.checkcache(place.filename)
    return linecache.getline(place.filename, place.line).rstrip("\r\n")


def quote_source(diagnostics: Iterable[Diagnostic], source: Source) -> list[Diagnostic]:
    """Gives each diagnostic that points into `source` its line.

    MLIR calls unnamed text `-`, and counts its lines from 1.
    """

    def quote(diagnostic: Diagnostic) -> Diagnostic:
        place, location, quoted = diagnostic.place, diagnostic.location, None
        if place and location and place.filename in (source.name, "-"):
            line = place.line + (source.first_line - 1) * (place.filename == "-")
            location = ir.Location.file(source.name, line, place.column, context=location.context)
            quoted = source.lines.get(line, b"").decode(errors="replace").rstrip("\r")
        notes = tuple(map(quote, diagnostic.notes))
        return dataclasses.replace(diagnostic, location=location, notes=notes, source_line=quoted)

    return [quote(diagnostic) for diagnostic in diagnostics]


class DiagnosticError(ValueError):
    """An error that may come with diagnostics."""

    def __init__(self, message: str = "", diagnostics: Iterable[Diagnostic] = ()) -> None:
        self.diagnostics = list(diagnostics)
        super().__init__(harmless(message) or "\n".join(map(str, self.diagnostics)))

    def _render_traceback_(self) -> list[str]:
        """What IPython shows: the offending lines of IR, in place of this library's frames."""
        quoted = [diagnostic.render() for diagnostic in self.diagnostics]
        return [f"{type(self).__name__}:", *(quoted or [str(self)])]


class VerificationError(DiagnosticError):
    """The IR breaks a rule. `diagnostics` holds every finding, warnings too."""


class ParseError(DiagnosticError):
    """Text or bytes could not be read. `diagnostics` holds MLIR's findings, if it had any."""


def has_errors(diagnostics: Iterable[Diagnostic]) -> bool:
    return any(diagnostic.severity == "error" for diagnostic in diagnostics)


def raise_on_errors(diagnostics: Sequence[Diagnostic]) -> None:
    if has_errors(diagnostics):
        raise VerificationError(diagnostics=diagnostics)


def _copy(diagnostic: ir.Diagnostic | ir.DiagnosticInfo) -> Diagnostic:
    severity: Any = str(diagnostic.severity).rpartition(".")[2].lower()
    # That note prints the whole op, and `mlir-opt --verify-diagnostics` leaves it out too.
    notes = [_copy(note) for note in diagnostic.notes]
    kept = tuple(note for note in notes if not note.message.startswith("see current operation"))
    try:
        message = str(diagnostic.message)
    except (UnicodeDecodeError, RuntimeError):
        message = "(MLIR's message quotes a name that is not UTF-8)"
    return Diagnostic(severity, "mlir", message, diagnostic.location, kept)


@contextlib.contextmanager
def capture(context: ir.Context, if_silent: str = "") -> Iterator[list[Diagnostic]]:
    """Collects what MLIR reports meanwhile, and swallows the MLIRError that reports it.

    `if_silent` is the message for a failure that came with no error.
    """
    found: list[Diagnostic] = []

    def handle(diagnostic: ir.Diagnostic) -> bool:
        found.append(_copy(diagnostic))
        return True

    handler: Any = context.attach_diagnostic_handler(handle)
    previous = send_errors_to_handlers(context, True)
    try:
        yield found
    except ir.MLIRError as error:
        found += map(_copy, error.error_diagnostics)
        if not has_errors(found):
            found.append(Diagnostic("error", "mlir", if_silent or str(error.message)))
    finally:
        send_errors_to_handlers(context, previous)
        handler.detach()


def mlir_diagnostics(op: ir.Operation) -> list[Diagnostic]:
    """What MLIR's own verifier finds at and below `op`."""
    with capture(op.context) as found:
        op.verify()
    return found


@contextlib.contextmanager
def as_value_error(prefix: str) -> Iterator[None]:
    """Turns MLIR's refusal of a type or attribute into a ValueError."""
    try:
        yield
    except ir.MLIRError as error:
        causes = "; ".join(diagnostic.message for diagnostic in error.error_diagnostics)
        raise ValueError(f"{prefix}: {causes or error.message}") from None


def with_source(diagnostics: list[Diagnostic], op: ir.Operation) -> list[Diagnostic]:
    """Adds source lines to diagnostics, if `op` was parsed from text that we still have."""
    record = record_of(op) if diagnostics else None
    source = record and record.origin.source
    return quote_source(diagnostics, source) if source else diagnostics


def error_at(op: ir.Operation, label: str, message: str) -> VerificationError:
    found = Diagnostic("error", label, message, op.location)
    return VerificationError(diagnostics=with_source([found], op))
