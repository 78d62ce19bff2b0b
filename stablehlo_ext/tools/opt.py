"""`stablehlo-ext-opt`: read, verify, transform and print, in the manner of `mlir-opt`."""

from __future__ import annotations

import argparse
import copy
import os
import re
import signal
import sys
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from stablehlo_ext._bindings import ir, passmanager
from stablehlo_ext.core.bytecode import to_bytecode
from stablehlo_ext.core.context import make_ir_context
from stablehlo_ext.core.diagnostics import (
    Diagnostic,
    DiagnosticError,
    capture,
    has_errors,
    quote_source,
)
from stablehlo_ext.core.operations import CUSTOM_CALL, find_ops, target_of
from stablehlo_ext.dynamic import DYNAMIC_OPS
from stablehlo_ext.formats import files
from stablehlo_ext.formats.output import is_terminal, write_output
from stablehlo_ext.rewrites.declared import by_target
from stablehlo_ext.tools.expected import check_expectations
from stablehlo_ext.tools.flags import PROGRAM, parse_flags, version_text
from stablehlo_ext.tools.loading import load_declarations
from stablehlo_ext.tools.summary import summarize
from stablehlo_ext.transforms.verify import diagnose_calls

_SEPARATOR = b"// -----\n"
_SPLIT = re.compile(rb"// -----(?=[ \t]*(?:[\r\n]|\Z))")


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the tool. Returns 0 when all is good, 1 on errors, and 2 on bad usage."""
    try:
        context = make_ir_context()
        flags = parse_flags(sys.argv[1:] if argv is None else argv, context)
        return _run(flags, context)
    except SystemExit as stop:
        return int(stop.code or 0)
    except (ValueError, OSError, ImportError) as error:
        print(f"{PROGRAM}: error: {error}", file=sys.stderr)
        return 1


def console_main() -> None:
    # Python's own handler would wait for a long pass to return, and then print a traceback.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(main())


def _run(flags: argparse.Namespace, context: ir.Context) -> int:
    if (flags.input == "-" and sys.stdin is None) or (flags.output == "-" and sys.stdout is None):
        raise OSError("standard input or output is closed")
    if flags.version:
        write_output("-", version_text().encode())
        return 0
    is_binary = flags.emit_bytecode or flags.target_version is not None
    if is_binary and is_terminal(flags.output):
        raise ValueError("binary output is not written to a terminal: use -o FILE, or a pipe")

    flags.kernels = [cls for path in flags.load for cls in load_declarations(path)]
    outputs, failed = list[bytes](), False
    for chunk in _read_chunks(flags):
        # Resources are named within a context, and a second `b` would become `b_1`.
        is_crowded = bool(outputs) and b"dense_resource" in chunk.text
        output, found = _process(
            chunk, copy.copy(flags), make_ir_context() if is_crowded else context
        )
        outputs.append(output)
        _print(found)
        failed |= has_errors(found)

    # As with mlir-opt, good chunks reach standard output even when another one failed.
    if not failed or flags.output == "-":
        if is_binary:
            outputs = [output for output in outputs if output]
            if len(outputs) > 1:
                raise ValueError("a binary file holds one module, and the input has several")
        try:
            write_output(flags.output, _SEPARATOR.join(outputs))
        except OSError as error:
            raise OSError(f"cannot write {flags.output}: {error.strerror or error}") from None
    return int(failed)


class _Chunk(NamedTuple):
    name: str
    data: bytes
    text: bytes  # In UTF-8, and empty for a binary form.
    is_whole_file: bool


def _read_chunks(flags: argparse.Namespace) -> Iterator[_Chunk]:
    if flags.input == "-":
        if sys.stdin.isatty():
            print("(reading standard input; end it with Ctrl-D)", file=sys.stderr)
        name, data = "<stdin>", sys.stdin.buffer.read()
    else:
        name, data = files.display_name(flags.input, "input"), files.read_file(flags.input)
    if not data:
        print(f"{PROGRAM}: warning: {name} is empty", file=sys.stderr)
    content = files.sniff_file(data, name)
    text = content.data if content.form == "text" else b""
    if not (text and flags.split_input_file):
        yield _Chunk(name, data, text, flags.input != "-")
        return
    lines = 0
    for part in _SPLIT.split(text):
        padded = b"\n" * lines + part  # Keeps the line numbers of the whole file.
        yield _Chunk(name, padded, padded, False)
        lines += part.count(b"\n")


def _process(
    chunk: _Chunk, flags: argparse.Namespace, context: ir.Context
) -> tuple[bytes, list[Diagnostic]]:
    """A chunk's output, which is empty after an error, and what is to be reported."""
    context.allow_unregistered_dialects = flags.allow_unregistered_dialect
    output, found = b"", list[Diagnostic]()
    try:
        module = _transform(chunk, flags, context, found)
        if not has_errors(found):
            output = _emit(module, flags)
    except ValueError as error:
        found += _as_diagnostics(error, chunk, context)
    found = quote_source(found, chunk.name, chunk.text)
    if flags.verify_diagnostics:
        found = check_expectations(
            found, chunk.text, chunk.name, context, only_expected=flags.only_expected
        )
    return output, found


def _transform(
    chunk: _Chunk, flags: argparse.Namespace, context: ir.Context, found: list[Diagnostic]
) -> ir.Module:
    """The module after the steps, which stop as soon as `found` has gained an error."""
    wants_vhlo = any(value.startswith("builtin.module(vhlo-") for _, value in flags.steps[:1])
    module, warnings = files.read(
        chunk.data, chunk.name, context, on_disk=chunk.is_whole_file, keep_vhlo=wants_vhlo
    )
    found += warnings
    # Other calls are checked last, so that a pass that reports on them itself comes first.
    found += _diagnose(module, flags, declared=True if flags.steps else None)
    for transform, value in flags.steps:
        if has_errors(found):
            break
        if transform is None:
            found += _run_pipeline(value, module)
        else:
            module = transform(module, value, flags)
    if flags.steps and not has_errors(found):
        found += _diagnose(module, flags, declared=False)
    return module


def _diagnose(
    module: ir.Module, flags: argparse.Namespace, *, declared: bool | None
) -> list[Diagnostic]:
    targets = by_target([*DYNAMIC_OPS, *flags.kernels])
    calls = find_ops(module.operation, {CUSTOM_CALL})
    chosen = [call for call in calls if declared in (None, target_of(call) in targets)]
    return diagnose_calls(chosen, kernels=flags.kernels)


def _run_pipeline(pipeline: str, module: ir.Module) -> list[Diagnostic]:
    with capture(module.context) as found:
        passmanager.PassManager.parse(pipeline, module.context).run(module.operation)
    is_inlined = re.search(r"[(,]\s*inline\s*[{,)]", pipeline) and not has_errors(found)
    if is_inlined and (calls := len(find_ops(module.operation, {"func.call"}))):
        cause = "these bindings lack the inliner's hooks for func"
        print(
            f"{PROGRAM}: warning: calls remain after --inline ({calls}): {cause}", file=sys.stderr
        )
    return found


def _as_diagnostics(error: ValueError, chunk: _Chunk, context: ir.Context) -> list[Diagnostic]:
    if isinstance(error, DiagnosticError) and error.diagnostics:
        return error.diagnostics
    # It concerns a whole chunk, so it points to the chunk's first line of code.
    name, text = chunk.name, chunk.text
    code = re.search(rb"^[ \t]*(?!//)\S", text, re.MULTILINE)
    line = text.count(b"\n", 0, code.start()) + 1 if code else 0
    location = ir.Location.file(name, line, min(line, 1), context)
    return [Diagnostic("error", "opt", str(error).removeprefix(f"{name}: "), location)]


def _emit(module: ir.Module, flags: argparse.Namespace) -> bytes:
    if flags.summary:
        return summarize(module, flags.kernels).encode()
    if flags.emit_bytecode:
        return to_bytecode(module.operation)
    if flags.target_version is not None:
        return files.serialize(module, target_version=flags.target_version)
    text: Any = module.operation.get_asm(
        binary=True,
        large_elements_limit=flags.mlir_elide_elementsattrs_if_larger,
        enable_debug_info=flags.mlir_print_debuginfo,
        print_generic_op_form=flags.mlir_print_op_generic,
        use_local_scope=flags.mlir_print_local_scope,
        assume_verified=True,
    )
    return bytes(text) + b"\n"


def _print(diagnostics: Sequence[Diagnostic]) -> None:
    is_plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    for diagnostic in diagnostics:
        print(diagnostic.render(colour=sys.stderr.isatty() and not is_plain), file=sys.stderr)
