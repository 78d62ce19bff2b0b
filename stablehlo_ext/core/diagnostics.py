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
from stablehlo_ext.core.escaping import escape_controls
from stablehlo_ext.core.lifetime import owner_state
from stablehlo_ext.core.origin import Source

Severity = Literal["error", "warning", "note", "remark"]

_COLOURS = {"error": "1;31", "warning": "1;35", "note": "1;30", "remark": "1;34"}
_QUOTED_WIDTH = 400
# A string in a printed location, with the line and column that follow a file's name.
_LOCATION_STRING = re.compile(r'"((?:[^"\\]|\\.)*)"(?::(\d+)(?::(\d+))?)?')


class FileLineCol(NamedTuple):
    """A position in a source file."""

    filename: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.filename}:{self.line}:{self.column}"


def file_line_col(location: ir.Location | None) -> FileLineCol | None:
    """Returns the first position in `location`, which in a JAX call stack is the innermost."""
    # The accessors of locations differ between versions, but their text does not.
    return None if location is None else parse_file_line_col(str(location), location.context)


def parse_file_line_col(printed: str, context: ir.Context) -> FileLineCol | None:
    """Returns the first position in the printed form of a location."""
    for quoted, line, column in _LOCATION_STRING.findall(printed):
        if line:
            name = ir.StringAttr(ir.Attribute.parse(f'"{quoted}"', context)).value_bytes
            return FileLineCol(name.decode(errors="replace"), int(line), int(column or 0))
    return None


@dataclasses.dataclass(frozen=True, repr=False)
class Diagnostic:
    """An error, warning, note or remark. Its `str()` is `file:line:col: severity: message`."""

    severity: Severity
    label: str
    message: str
    location: ir.Location | None = None
    notes: tuple[Diagnostic, ...] = ()
    source_line: str | None = dataclasses.field(default=None, compare=False)

    @property
    def place(self) -> FileLineCol | None:
        """The file, line and column of the location (MLIR's `FileLineColLoc`), if it has them."""
        return file_line_col(self.location)

    def render(self, *, colour: bool = False) -> str:
        """Formats the diagnostic as MLIR's tools do, with its source line, a caret and notes."""

        def paint(text: str, code: str) -> str:
            return (
                f"\x1b[{code}m{escape_controls(text)}\x1b[0m" if colour else escape_controls(text)
            )

        position = self.place
        severity = paint(f"{self.severity}:", _COLOURS[self.severity])
        lines = [f"{paint(f'{self._where()}:', '1')} {severity} {paint(self.message, '1')}"]
        if position and (quoted := self.source_line or source_line(position)):
            # Python's columns, which JAX records, count from 0.
            column = max(position.column - (not position.filename.endswith(".py")), 0)
            start = max(column - _QUOTED_WIDTH // 2, 0) if len(quoted) > _QUOTED_WIDTH else 0
            indent = re.sub(r"[^\t]", " ", quoted[start:column])
            lines += [
                escape_controls(quoted[start : start + _QUOTED_WIDTH]),
                indent + paint("^", "1;32"),
            ]
        return "\n".join(lines + [note.render(colour=colour) for note in self.notes])

    def __str__(self) -> str:
        return escape_controls(f"{self._where()}: {self.severity}: {self.message}")

    def _where(self) -> str:
        text = str(self.place or self.location)
        return "<unknown>:0:0" if text in ("None", "loc(unknown)") else text

    def __repr__(self) -> str:
        return f"<Diagnostic {self}>"

    def __reduce__(self) -> tuple[Any, ...]:
        # Errors are sent between processes, and a location cannot be pickled.
        return _unpickle, (self.place, vars(self) | {"location": None})


def _unpickle(position: FileLineCol | None, fields: dict[str, Any]) -> Diagnostic:
    location = ir.Location.file(*position, context=ir.Context()) if position else None
    return dataclasses.replace(Diagnostic(**fields), location=location)


def source_line(position: FileLineCol) -> str:
    """Returns the line at `position`, from a file or a notebook's cell, or "" if there is none."""
    if position.filename not in linecache.cache and not os.path.isfile(position.filename):
        return ""
    linecache.checkcache(position.filename)
    return linecache.getline(position.filename, position.line).rstrip("\r\n")


def quote_source(diagnostics: Iterable[Diagnostic], source: Source) -> list[Diagnostic]:
    """Returns copies of `diagnostics` that hold their source line, if that is in `source`.

    MLIR gives unnamed text the file name `-`, and counts its lines from 1.
    """

    def quote(diagnostic: Diagnostic) -> Diagnostic:
        position, location, quoted = diagnostic.place, diagnostic.location, None
        if position and location and position.filename in (source.name, "-"):
            line = position.line + (source.first_line - 1) * (position.filename == "-")
            location = ir.Location.file(
                source.name, line, position.column, context=location.context
            )
            quoted = source.lines.get(line, b"").decode(errors="replace").rstrip("\r")
        notes = tuple(map(quote, diagnostic.notes))
        return dataclasses.replace(diagnostic, location=location, notes=notes, source_line=quoted)

    return [quote(diagnostic) for diagnostic in diagnostics]


class DiagnosticError(ValueError):
    """An error that may come with diagnostics."""

    def __init__(self, message: str = "", diagnostics: Iterable[Diagnostic] = ()) -> None:
        self.diagnostics = list(diagnostics)
        super().__init__(escape_controls(message) or "\n".join(map(str, self.diagnostics)))

    def _render_traceback_(self) -> list[str]:
        """What IPython shows: the offending lines of IR, in place of this library's frames."""
        quoted = [diagnostic.render() for diagnostic in self.diagnostics]
        return [f"{type(self).__name__}:", *(quoted or [str(self)])]


class VerificationError(DiagnosticError):
    """The IR violates a constraint. `diagnostics` holds every error and warning."""


class ParseError(DiagnosticError):
    """Text or bytes could not be read. `diagnostics` holds what MLIR reported, if anything."""


def has_errors(diagnostics: Iterable[Diagnostic]) -> bool:
    return any(diagnostic.severity == "error" for diagnostic in diagnostics)


def raise_on_errors(diagnostics: Sequence[Diagnostic]) -> None:
    """Raises a VerificationError with all `diagnostics` if one of them is an error."""
    if has_errors(diagnostics):
        raise VerificationError(diagnostics=diagnostics)


def _copy(diagnostic: ir.Diagnostic | ir.DiagnosticInfo) -> Diagnostic:
    severity: Any = str(diagnostic.severity).rpartition(".")[2].lower()
    # The note "see current operation" prints the whole op. `--verify-diagnostics` omits it too.
    notes = [_copy(note) for note in diagnostic.notes]
    kept = tuple(note for note in notes if not note.message.startswith("see current operation"))
    try:
        message = str(diagnostic.message)
    except (UnicodeDecodeError, RuntimeError):
        message = "(MLIR's message quotes a name that is not UTF-8)"
    return Diagnostic(severity, "mlir", message, diagnostic.location, kept)


@contextlib.contextmanager
def capture(context: ir.Context, if_silent: str = "") -> Iterator[list[Diagnostic]]:
    """Collects MLIR's diagnostics in the list that it yields, and suppresses an MLIRError.

    `if_silent` is the message to use if MLIR fails without reporting an error.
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
    """Runs MLIR's verifier on `op` and the ops inside it, and returns its diagnostics."""
    with capture(op.context) as found:
        op.verify()
    return found


@contextlib.contextmanager
def as_value_error(prefix: str) -> Iterator[None]:
    """Turns an MLIRError, as for an invalid type, into a ValueError that starts with `prefix`."""
    try:
        yield
    except ir.MLIRError as error:
        causes = "; ".join(diagnostic.message for diagnostic in error.error_diagnostics)
        raise ValueError(f"{prefix}: {causes or error.message}") from None


def with_source(diagnostics: list[Diagnostic], op: ir.Operation) -> list[Diagnostic]:
    """Returns `diagnostics` with their source lines, if the module of `op` was parsed from text."""
    state = owner_state(op) if diagnostics else None
    source = state and state.origin.source
    return quote_source(diagnostics, source) if source else diagnostics


def error_at(op: ir.Operation, label: str, message: str) -> VerificationError:
    """Returns a VerificationError with one error at the location of `op`."""
    found = Diagnostic("error", label, message, op.location)
    return VerificationError(diagnostics=with_source([found], op))
