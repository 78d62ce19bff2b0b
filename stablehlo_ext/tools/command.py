"""What the commands share: input in chunks, output that loses nothing, and the exit status."""

from __future__ import annotations

import os
import re
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import BinaryIO, NamedTuple, NoReturn

from stablehlo_ext._bindings import ir
from stablehlo_ext.core.context import make_ir_context
from stablehlo_ext.core.diagnostics import Diagnostic, DiagnosticError, has_errors
from stablehlo_ext.core.origin import Source
from stablehlo_ext.core.text import harmless
from stablehlo_ext.formats import files
from stablehlo_ext.formats.forms import Content
from stablehlo_ext.formats.output import Writer, is_terminal, write_output

_SEPARATOR = b"// -----\n"
_SPLIT = re.compile(rb"// -----(?=[ \t]*(?:[\r\n]|\Z))")


class Chunk(NamedTuple):
    """A file, or a part of a split one. The source of a binary form has no text."""

    content: Content
    source: Source

    def read(self, context: ir.Context) -> tuple[ir.Module, list[Diagnostic]]:
        return files.read(self.content, self.source.name, context, self.source.first_line)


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


def check_streams(input: str, output: str, *, is_binary: bool) -> None:
    if (input == "-" and sys.stdin is None) or (output == "-" and sys.stdout is None):
        raise OSError("standard input or output is closed")
    if is_binary and is_terminal(output):
        raise ValueError("binary output is not written to a terminal: use -o FILE, or a pipe")


def read_chunks(program: str, path: str, *, split: bool) -> Iterator[Chunk]:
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
    if not (text and split):
        yield Chunk(content, Source(name, text))
        return
    line = 1
    for part in _SPLIT.split(text):
        yield Chunk(Content("text", part), Source(name, part, line))
        line += part.count(b"\n")


def process_chunks(
    chunks: Iterator[Chunk],
    process: Callable[[Chunk, ir.Context], tuple[Writer | None, list[Diagnostic]]],
    context: ir.Context,
    output: str,
    *,
    is_binary: bool,
) -> int:
    """Reports what `process` finds in each chunk, and writes what it gives."""
    writers, failed = list[Writer | None](), False
    for chunk in chunks:
        # Resources are named within a context, and a second `b` would become `b_1`.
        is_crowded = bool(writers) and b"dense_resource" in chunk.source.text
        writer, found = process(chunk, make_ir_context() if is_crowded else context)
        writers.append(writer)
        _report(found)
        failed |= has_errors(found)

    def write(file: BinaryIO) -> None:
        for i, writer in enumerate(writers):
            file.write(_SEPARATOR * (i > 0 and not is_binary))
            if writer is not None:
                writer(file)

    count = sum(writer is not None for writer in writers)
    # As with mlir-opt, good chunks reach standard output even when another one failed.
    if output == "-" or not (failed or (not count and os.path.isfile(output))):
        if is_binary and count > 1:
            raise ValueError("a binary file holds one module, and the input has several")
        try:
            write_output(output, write)
        except OSError as error:
            raise OSError(f"cannot write {output}: {error.strerror or error}") from None
    return int(failed)


def writing(data: bytes) -> Writer:
    return lambda file: file.write(data)


def as_diagnostics(error: ValueError, source: Source, context: ir.Context) -> list[Diagnostic]:
    if isinstance(error, DiagnosticError) and error.diagnostics:
        return error.diagnostics
    # It concerns a whole chunk, so it points to the chunk's first line of code.
    code = re.search(rb"^[ \t]*(?!//)\S", source.text, re.MULTILINE)
    line = source.text.count(b"\n", 0, code.start()) + source.first_line if code else 0
    location = ir.Location.file(source.name, line, min(line, 1), context)
    return [Diagnostic("error", "opt", str(error).removeprefix(f"{source.name}: "), location)]


def _report(diagnostics: Sequence[Diagnostic]) -> None:
    is_plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    for diagnostic in diagnostics:
        print(diagnostic.render(colour=sys.stderr.isatty() and not is_plain), file=sys.stderr)
