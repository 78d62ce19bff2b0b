"""What the commands share: input in chunks, output that loses nothing, and the exit status."""

from __future__ import annotations

import argparse
import copy
import dataclasses
import importlib.metadata
import io
import os
import re
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import BinaryIO, NamedTuple, NoReturn, TypeAlias

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import ir, stablehlo
from stablehlo_ext.core.context import make_ir_context
from stablehlo_ext.core.diagnostics import Diagnostic, DiagnosticError, has_errors, quote_source
from stablehlo_ext.core.operations import Root
from stablehlo_ext.core.origin import Source
from stablehlo_ext.core.text import harmless
from stablehlo_ext.formats import files
from stablehlo_ext.formats.forms import Content
from stablehlo_ext.formats.output import Writer, is_terminal, write_output
from stablehlo_ext.tools import check_syntax
from stablehlo_ext.tools.checks import find_checks
from stablehlo_ext.tools.expected import check_expectations
from stablehlo_ext.tools.flags import DEFAULT_MARKER
from stablehlo_ext.tools.loading import load_declarations
from stablehlo_ext.transforms.save import print_module


class Chunk(NamedTuple):
    """A file, or a part of a split one. The source of a binary form has no text."""

    content: Content
    source: Source

    def read(
        self, context: ir.Context, found: list[Diagnostic], *, allows_vendors: bool = True
    ) -> ir.Module:
        """Adds the parser's warnings to `found`."""
        content, source = self.content, self.source
        if has_checks := check_syntax.PREFIX in source.text:
            source = dataclasses.replace(source, text=check_syntax.to_calls(source, context))
            content = Content("text", source.text)
        try:
            module, warnings = files.read(
                content, source.name, context, source.first_line, allows_vendors
            )
        except DiagnosticError as error:
            for i, diagnostic in enumerate(error.diagnostics if has_checks else ()):
                error.diagnostics[i] = check_syntax.at_original_column(
                    diagnostic, self.source, source
                )
            raise
        found += warnings
        if has_checks:
            find_checks(module)  # It refuses a malformed one.
        return module


# Gives a chunk's output, and adds to a list what is to be reported.
Process: TypeAlias = Callable[
    [Chunk, argparse.Namespace, ir.Context, list[Diagnostic]], Writer | None
]


def exit_status(program: str, run: Callable[[], int]) -> int:
    """0 when all is good, 1 on errors, and 2 on bad usage."""
    try:
        return run()
    except SystemExit as stop:
        return int(stop.code or 0)
    except (ValueError, TypeError, OSError, ImportError) as error:
        print(f"{program}: error: {harmless(str(error))}", file=sys.stderr)
        return 1


def run_as_command(main: Callable[[], int]) -> NoReturn:
    # Python's own handler would wait for a long pass to return, and then print a traceback.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(main())


def check_streams(flags: argparse.Namespace, *, is_binary: bool) -> None:
    if (flags.input == "-" and sys.stdin is None) or (flags.output == "-" and sys.stdout is None):
        raise OSError("standard input or output is closed")
    if is_binary and is_terminal(flags.output):
        raise ValueError("binary output is not written to a terminal: use -o FILE, or a pipe")


def say(text: str) -> int:
    write_output("-", writing(text.encode()))
    return 0


def version_text(program: str) -> str:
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
        print(f"{program}: warning: {harmless(name)} is empty", file=sys.stderr)
    text = content.data if content.form == "text" else b""
    if not (text and marker):
        yield Chunk(content, Source(name, text))
        return
    spelled = os.fsencode(marker if isinstance(marker, str) else DEFAULT_MARKER)
    line = 1
    for part in re.split(re.escape(spelled) + rb"(?=[ \t]*(?:[\r\n]|//|\Z))", text):
        yield Chunk(Content("text", part), Source(name, part, line))
        line += part.count(b"\n") + spelled.count(b"\n")


def process_input(
    program: str,
    flags: argparse.Namespace,
    process: Process,
    *,
    is_binary: bool,
    separator: bytes = f"{DEFAULT_MARKER}\n".encode(),
    new_context: Callable[[], ir.Context] = make_ir_context,
) -> int:
    """Reports what `process` finds in each chunk, and writes what it gives."""
    flags.kernels = [cls for path in flags.load for cls in load_declarations(path)]
    writers, failed, shared = list[Writer | None](), False, new_context()
    for chunk in _read_chunks(program, flags.input, flags.split_input_file):
        # Resources are named within a context, and a second `b` would become `b_1`.
        context = new_context() if writers and b"dense_resource" in chunk.source.text else shared
        writer, found = _process_chunk(process, chunk, copy.copy(flags), context)
        writers.append(writer)
        _report(found)
        failed |= has_errors(found)

    def write(file: BinaryIO) -> None:
        for i, writer in enumerate(writers):
            file.write(separator * (i > 0 and not is_binary))
            if writer is not None:
                writer(file)

    count, output = sum(writer is not None for writer in writers), flags.output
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
    process: Process, chunk: Chunk, flags: argparse.Namespace, context: ir.Context
) -> tuple[Writer | None, list[Diagnostic]]:
    context.allow_unregistered_dialects = flags.allow_unregistered_dialect
    output, found = None, list[Diagnostic]()
    try:
        output = process(chunk, flags, context, found)
    except ValueError as error:
        found += _as_diagnostics(error, chunk.source.name)
    for i, diagnostic in enumerate(found):
        if diagnostic.location is None:
            location = _first_line_of_code(chunk.source, context)
            found[i] = dataclasses.replace(diagnostic, location=location)
    found = quote_source(found, chunk.source)
    if flags.verify_diagnostics:
        only_expected = flags.verify_diagnostics == "only-expected"
        found = check_expectations(found, chunk.source, context, only_expected=only_expected)
    return output, found


def writing(data: bytes) -> Writer:
    return lambda file: file.write(data)


def printing(root: Root, flags: argparse.Namespace) -> Writer:
    """Prints as the flags ask, with check ops as they were written."""

    def write(file: BinaryIO) -> None:
        print_module(
            root,
            file,
            large_elements_limit=flags.mlir_elide_elementsattrs_if_larger,
            enable_debug_info=flags.mlir_print_debuginfo,
            print_generic_op_form=flags.mlir_print_op_generic,
            use_local_scope=flags.mlir_print_local_scope,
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
    """The place for what concerns a whole chunk."""
    code = re.search(rb"^[ \t]*(?!//)\S", source.text, re.MULTILINE)
    line = source.text.count(b"\n", 0, code.start()) + source.first_line if code else 0
    return ir.Location.file(source.name, line, min(line, 1), context)


def _report(diagnostics: Sequence[Diagnostic]) -> None:
    is_plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    for diagnostic in diagnostics:
        print(diagnostic.render(colour=sys.stderr.isatty() and not is_plain), file=sys.stderr)
