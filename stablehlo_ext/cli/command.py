"""What both commands do: read the input in chunks, report diagnostics and write the output."""

from __future__ import annotations

import dataclasses
import io
import os
import re
import signal
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import BinaryIO, NamedTuple, NoReturn, TypeAlias

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import ir, stablehlo
from stablehlo_ext.cli.check import syntax as check_syntax
from stablehlo_ext.cli.check.ops import find_checks
from stablehlo_ext.cli.flags import DEFAULT_MARKER, Options
from stablehlo_ext.cli.verify_diagnostics import check_expectations
from stablehlo_ext.core.context import make_ir_context
from stablehlo_ext.core.diagnostics import Diagnostic, DiagnosticError, has_errors, quote_source
from stablehlo_ext.core.escaping import escape_controls
from stablehlo_ext.core.operations import Root
from stablehlo_ext.core.origin import Source
from stablehlo_ext.formats import files
from stablehlo_ext.formats.detect import Content
from stablehlo_ext.formats.output import Writer, is_terminal, print_module, write_output, writing


class Chunk(NamedTuple):
    """An input file, or one part of a split file. For a binary file, `source.text` is empty."""

    content: Content
    source: Source

    def read(
        self, context: ir.Context, found: list[Diagnostic], *, allows_vendors: bool = True
    ) -> ir.Module:
        """Parses the chunk, and appends the parser's warnings to `found`."""
        content, source = self.content, self.source
        if has_checks := check_syntax.PREFIX in source.text:
            source = dataclasses.replace(source, text=check_syntax.to_calls(source, context))
            content = Content("text", source.text)
        try:
            module, diagnostics = files.read(
                content, source.name, context, source.first_line, allows_vendors
            )
        except DiagnosticError as error:
            for i, diagnostic in enumerate(error.diagnostics if has_checks else ()):
                error.diagnostics[i] = check_syntax.at_original_column(
                    diagnostic, self.source, source
                )
            raise
        found += diagnostics
        if has_checks:
            find_checks(module)  # Raises if a check op is malformed.
        return module


# Returns a writer of a chunk's output, if it has any, and appends its diagnostics to the list.
Process: TypeAlias = Callable[[Chunk, ir.Context, list[Diagnostic]], Writer | None]


def exit_status(program: str, run: Callable[[], int]) -> int:
    """Calls `run`, printing its warnings and errors. Returns 0, 1 on errors or 2 on bad usage."""

    def report(severity: str, message: object) -> None:
        print(f"{program}: {severity}: {escape_controls(str(message))}", file=sys.stderr)

    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: report("warning", message)
            return run()
    except SystemExit as stop:
        return int(stop.code or 0)
    except (ValueError, TypeError, OSError, ImportError) as error:
        report("error", error)
        return 1


def run_as_command(main: Callable[[], int]) -> NoReturn:
    """Calls `main` and exits with its status."""
    # Python's own handler would wait for a long pass to return, and then print a traceback.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(main())


def check_streams(options: Options, *, is_binary: bool) -> None:
    """Raises if a standard stream that is needed is closed, or binary would reach a terminal."""
    if (options.input == "-" and sys.stdin is None) or (
        options.output == "-" and sys.stdout is None
    ):
        raise OSError("standard input or output is closed")
    if is_binary and is_terminal(options.output):
        raise ValueError("binary output is not written to a terminal: use -o FILE, or a pipe")


def print_text(text: str) -> int:
    write_output("-", writing(text.encode()))
    return 0


def version_text(program: str) -> str:
    import importlib.metadata

    def installed(name: str) -> str:
        try:
            return importlib.metadata.version(name)
        except importlib.metadata.PackageNotFoundError:
            return "(version unknown)"

    dialect = "absent"
    if _bindings.HAS_STABLEHLO:
        dialect = (
            f"{stablehlo.get_current_version()}, reading {stablehlo.get_minimum_version()} and up"
        )
    provider = f"{_bindings.PROVIDER} {installed(_bindings.PROVIDER)}"
    return f"{program} {installed('stablehlo-ext')}\nbindings: {provider}\nStableHLO: {dialect}\n"


def _read_chunks(program: str, path: str, marker: str | bool) -> Iterator[Chunk]:
    if path == "-":
        if sys.stdin.isatty():
            print("(reading standard input; end it with Ctrl-D)", file=sys.stderr)
        name = "<stdin>"
        content = files.sniff_bytes(sys.stdin.buffer.read(), name)
    else:
        name, content = files.display_name(path, "input"), files.read_file(path)
    if not content.data:
        print(f"{program}: warning: {escape_controls(name)} is empty", file=sys.stderr)
    text = content.data if content.form == "text" else b""
    if not (text and marker):
        yield Chunk(content, Source(name, text))
        return
    marker_bytes = os.fsencode(marker if isinstance(marker, str) else DEFAULT_MARKER)
    line = 1
    for part in re.split(re.escape(marker_bytes) + rb"(?=[ \t]*(?:[\r\n]|//|\Z))", text):
        yield Chunk(Content("text", part), Source(name, part, line))
        line += part.count(b"\n") + marker_bytes.count(b"\n")


def process_input(
    program: str,
    options: Options,
    process: Process,
    *,
    is_binary: bool,
    separator: bytes = f"{DEFAULT_MARKER}\n".encode(),
    new_context: Callable[[], ir.Context] = make_ir_context,
) -> int:
    """Calls `process` on each chunk, prints the diagnostics and writes the output.

    Returns the exit status. An output file is replaced only if every chunk succeeds.
    """
    writers, failed, shared = list[Writer | None](), False, new_context()
    for chunk in _read_chunks(program, options.input, options.split_input_file):
        # Resource names are unique per context, so sharing one would rename a second `b` to `b_1`.
        context = new_context() if writers and b"dense_resource" in chunk.source.text else shared
        writer, found = _process_chunk(process, chunk, options, context)
        writers.append(writer)
        _report(found)
        failed |= has_errors(found)

    def write(file: BinaryIO) -> None:
        for i, writer in enumerate(writers):
            file.write(separator * (i > 0 and not is_binary))
            if writer is not None:
                writer(file)

    count, output = sum(writer is not None for writer in writers), options.output
    # As with mlir-opt, good chunks reach standard output even when another one failed.
    if output == "-" or not (failed or (not count and os.path.isfile(output))):
        if is_binary and count > 1:
            raise ValueError("a binary file holds one module, and the input has several")
        try:
            write_output(output, write)
        except OSError as error:
            raise OSError(f"cannot write {output}: {error.strerror or error}") from None
    return int(failed)


def _process_chunk(
    process: Process, chunk: Chunk, options: Options, context: ir.Context
) -> tuple[Writer | None, list[Diagnostic]]:
    context.allow_unregistered_dialects = options.allow_unregistered_dialect
    output, found = None, list[Diagnostic]()
    try:
        output = process(chunk, context, found)
    except ValueError as error:
        found += _as_diagnostics(error, chunk.source.name)
    for i, diagnostic in enumerate(found):
        if diagnostic.location is None:
            location = _first_line_of_code(chunk.source, context)
            found[i] = dataclasses.replace(diagnostic, location=location)
    found = quote_source(found, chunk.source)
    if options.verify_diagnostics:
        only_expected = options.verify_diagnostics == "only-expected"
        found = check_expectations(found, chunk.source, context, only_expected=only_expected)
    return output, found


def printer(root: Root, options: Options) -> Writer:
    """Returns a writer that prints `root` as `options` ask, with check ops in their syntax."""

    def write(file: BinaryIO) -> None:
        print_module(
            root,
            file,
            large_elements_limit=options.mlir_elide_elementsattrs_if_larger,
            enable_debug_info=options.mlir_print_debuginfo,
            print_generic_op_form=options.mlir_print_op_generic,
            use_local_scope=options.mlir_print_local_scope,
        )

    if not check_syntax.has_calls(root.operation):
        return write
    write(buffer := io.BytesIO())
    return writing(check_syntax.from_calls(buffer.getvalue()))


def _as_diagnostics(error: ValueError, name: str) -> list[Diagnostic]:
    if isinstance(error, DiagnosticError) and error.diagnostics:
        return error.diagnostics
    return [Diagnostic("error", "opt", str(error).removeprefix(f"{name}: "))]


def _first_line_of_code(source: Source, context: ir.Context) -> ir.Location:
    """Returns the location to report for a diagnostic that concerns the whole chunk."""
    code = re.search(rb"^[ \t]*(?!//)\S", source.text, re.MULTILINE)
    line = source.text.count(b"\n", 0, code.start()) + source.first_line if code else 0
    return ir.Location.file(source.name, line, min(line, 1), context)


def _report(diagnostics: Sequence[Diagnostic]) -> None:
    no_colour = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    for diagnostic in diagnostics:
        print(diagnostic.render(colour=sys.stderr.isatty() and not no_colour), file=sys.stderr)
