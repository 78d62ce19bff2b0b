"""Reads a module from a file or from memory, in any supported format."""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path
from typing import Any

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import ir, stablehlo
from stablehlo_ext.core import arguments, bytecode
from stablehlo_ext.core.context import (
    given_or_new_context,
    require_dialect,
    unknown_dialects_allowed,
)
from stablehlo_ext.core.diagnostics import (
    Diagnostic,
    ParseError,
    capture,
    has_errors,
    mlir_diagnostics,
    quote_source,
)
from stablehlo_ext.core.escaping import printable
from stablehlo_ext.core.isolation import start_child
from stablehlo_ext.core.lifetime import module_state
from stablehlo_ext.core.operations import blocks, find_ops
from stablehlo_ext.core.origin import Origin, Source
from stablehlo_ext.core.progress import show_progress
from stablehlo_ext.formats import hlo
from stablehlo_ext.formats.artifacts import is_newer, vhlo_to_stablehlo
from stablehlo_ext.formats.detect import Content, sniff, sniff_in_place
from stablehlo_ext.formats.exports import (
    Exported,
    Lowered,
    bind_constants,
    is_jax_program,
    read_jax_program,
)
from stablehlo_ext.formats.nesting import MAX_NESTING, nesting_depth

_MAX_KEPT_SOURCE = 1 << 20  # Text up to this size is kept, to be quoted in later diagnostics.
_MODEL_SIZE = 1 << 24  # A file this large will probably be specialized, so the refiner starts.
_CONVERSION = (
    "If another jaxlib wrote it, install this release of stablehlo_ext beside that jaxlib, and "
    "convert the file there with `stablehlo-ext-opt old.bin --emit-bytecode -o new.bin`"
)
# MLIR's errors for an attribute or a type of an unregistered dialect.
_UNREGISTERED_DIALECT = re.compile(
    "(attribute|type) created with unregistered dialect|dialect '.*' is unknown"
)


def parse(
    source: str | bytes | bytearray | memoryview | Exported | Lowered,
    *,
    filename: str | os.PathLike[str] | None = None,
    context: ir.Context | None = None,
) -> ir.Module:
    """Reads text, bytecode, a portable artifact, HLO, a JAX export or a lowered function.

    `filename` is the file name that locations and errors show. Only MLIR's verifier runs: call
    `verify` to check custom calls too.
    """
    if isinstance(source, os.PathLike):
        raise TypeError("source is a path: read files with load()")
    data, export = read_jax_program(source) if is_jax_program(source) else (source, None)
    name = "-" if filename is None else display_name(filename, "filename")
    content = sniff_bytes(arguments.text_bytes(data, "source"), name)
    content = content._replace(export=export or content.export)
    module = read(content, name, given_or_new_context(context))[0]
    if constants := _bindings.hoisted_constants(source):
        bind_constants(module, constants)
    return module


def load(path: str | os.PathLike[str], *, context: ir.Context | None = None) -> ir.Module:
    """Reads a file in any format that `parse` takes. The format is detected from the content."""
    name = display_name(path, "path")
    return read(read_file(path), name, given_or_new_context(context))[0]


def as_module(module: Any) -> ir.Module:
    """Returns `module` itself, or a new module parsed from an `Exported` or a `Lowered`."""
    if is_jax_program(module):
        return parse(module)
    if not isinstance(module, ir.Module):
        raise arguments.wrong_type("module", "a Module, an Exported or a Lowered", module)
    require_dialect(module.context)
    return module


def display_name(path: object, argument: str) -> str:
    """Returns `path` as valid Unicode. `argument` is its name in a TypeError."""
    if not isinstance(path, (str, bytes, os.PathLike)):
        raise arguments.wrong_type(argument, "a str or a path", path)
    return os.fsencode(path).decode(errors="replace")


def read_file(path: str | os.PathLike[str]) -> Content:
    """Opens a file and detects its format.

    Where it can, it leaves the file for MLIR to map, which saves a copy of a model's weights.
    """
    name = display_name(path, "path")
    if os.path.isdir(path):
        raise ParseError(f"{name}: this is a folder (a directory), not a file")
    # MLIR takes `-` to mean standard input.
    mlir_can_open = _bindings.CAN_PARSE_FILES and name != "-" and os.path.isfile(name)
    with open(path, "rb", buffering=0) as file:
        if os.fstat(file.fileno()).st_size >= _MODEL_SIZE:
            start_child()
        if mlir_can_open:
            if content := sniff_in_place(file, name):
                return content
            file.seek(0)
        data = file.read()
    content = sniff_bytes(data, name)
    is_unchanged_text = content.form == "text" and content.data is data
    return content._replace(path=name) if is_unchanged_text and mlir_can_open else content


def sniff_bytes(data: bytes, name: str) -> Content:
    """Detects the format of `data`. Errors start with the file name `name`."""
    try:
        return sniff(data)
    except ParseError as error:
        raise _parse_error(name, str(error)) from None


def read(
    content: Content,
    name: str,
    context: ir.Context,
    first_line: int = 1,
    allows_vendors: bool = True,
) -> tuple[ir.Module, list[Diagnostic]]:
    """Parses `content`, and returns the module and the parser's warnings.

    `first_line` is the line of the file `name` at which the text starts. With `allows_vendors`,
    attributes and types of unregistered dialects are accepted in any context.
    """
    is_hlo = content.form in ("HLO text", "HLO proto")
    if is_hlo or content.form == "artifact":
        require_dialect(context)
    if is_hlo:
        content = Content("bytecode", _import_hlo(content, name))
    source = Source(name, content.data, first_line) if content.form == "text" else None
    if source and nesting_depth(source.text) > MAX_NESTING:
        raise _parse_error(name, f"brackets nest more than {MAX_NESTING} deep")
    size = os.path.getsize(content.path) if content.path else len(content.data)
    with show_progress(f"reading {name}", size):
        module, found = _try_parse(content, context)
        has_vendor_attributes = module is None and any(
            _UNREGISTERED_DIALECT.search(d.message) for d in found
        )
        if has_vendor_attributes and allows_vendors:
            with unknown_dialects_allowed(context):
                module, found = _try_parse(content, context)
            # Unregistered ops were let in too, and the verifier now reports them.
            found += mlir_diagnostics(module.operation) if module else []
    found = quote_source(found, source) if source else found
    if module is None or has_errors(found):
        raise _text_error(source, found, context) if source else _binary_error(content, name, found)
    if is_hlo:
        hlo.mark_elided_constants(module)
    if source and name != "-" and not content.path:
        _name_locations(module, source)
    kept = source if source and len(source.text) <= _MAX_KEPT_SOURCE else None
    module_state(module).origin = Origin(kept, content.export, has_vendor_attributes)
    return module, found


def _import_hlo(content: Content, name: str) -> bytes:
    try:
        return hlo.to_bytecode(content.data, is_text=content.form == "HLO text")
    except ParseError as error:
        raise _parse_error(name, str(error)) from None


def _try_parse(content: Content, context: ir.Context) -> tuple[ir.Module | None, list[Diagnostic]]:
    """Returns the module, or None if MLIR rejects it, and the diagnostics."""
    module = None
    # The ValueError for a bad artifact has no details. They are in the diagnostics.
    with capture(context) as found, contextlib.suppress(ValueError):
        if content.path:
            module = _parse_file(content.path, content.form == "artifact", context)
        elif content.form == "text":
            module = ir.Module.parse(content.data, context)
        elif content.form == "artifact":
            module = stablehlo.deserialize_portable_artifact(context, _aligned(content.data))
        else:
            module = ir.Module.parse(_aligned(content.data), context)
    return module, found


def _parse_file(path: str, is_artifact: bool, context: ir.Context) -> ir.Module:
    if is_artifact and not context.is_registered_operation("vhlo.func_v1"):
        # Only this function loads VHLO into a context that lacks it, such as JAX's.
        deserialized: ir.Module = stablehlo.deserialize_portable_artifact(
            context, Path(path).read_bytes()
        )
        return deserialized
    module = ir.Module.parseFile(path, context)
    if is_artifact:
        vhlo_to_stablehlo(module)
    return module


def _aligned(data: bytes) -> bytes:
    try:
        return bytecode.with_heap_alignment(data)
    except (IndexError, KeyError):
        return data  # The table of resources is damaged, which MLIR's reader will report.


def _text_error(source: Source, found: list[Diagnostic], context: ir.Context) -> ParseError:
    if not context.is_registered_operation("stablehlo.custom_call") and b"hlo." in source.text:
        require_dialect(context)
    error = ParseError(diagnostics=found)
    if re.fullmatch(rb"[^\s\0]{1,1000}", source.text) and os.path.isfile(source.text):
        error.add_note("the source is the name of a file: read files with load()")
    return error


def _parse_error(name: str, cause: str) -> ParseError:
    return ParseError(cause if name == "-" else f"{name}: {cause}")


def _name_locations(module: ir.Module, source: Source) -> None:
    """Puts the file's name in the locations, in place. `Module.parse` names every text `-`."""
    unnamed = re.compile(r'loc\("-":(\d+):(\d+)\)')
    context = module.context

    def renamed(location: ir.Location) -> ir.Location:
        if not (match := unnamed.fullmatch(str(location))):
            return location
        line = int(match[1]) and int(match[1]) + source.first_line - 1
        return ir.Location.file(source.name, line, int(match[2]), context)

    for op in find_ops(module.operation) if _bindings.CAN_MOVE_OP_LOCATIONS else ():
        op.location = renamed(op.location)
        if len(op.regions) and _bindings.CAN_MOVE_ARGUMENT_LOCATIONS:
            for argument in (argument for block in blocks(op) for argument in block.arguments):
                argument.set_location(renamed(argument.location))


def _binary_error(content: Content, name: str, found: list[Diagnostic]) -> ParseError:
    detail = found[0].message if found else "no detail"
    if content.version and is_newer(content.version):
        error = _parse_error(
            name,
            f"the artifact is too new: it is for StableHLO {content.version}, and these bindings "
            f"read up to {stablehlo.get_current_version()}; upgrade jaxlib ({detail})",
        )
        error.diagnostics = [*found, Diagnostic("error", "version", str(error))]
        return error
    version, producer, _ = bytecode.read_header(content.data)
    writer, reader = printable(producer.decode(errors="replace")), bytecode.own_producer()
    if content.form == "artifact":
        cause = f"it is damaged, or has an op outside StableHLO that has changed. {_CONVERSION}"
    else:
        cause = (
            f"{writer} wrote it, in format version {version}, "
            f"and these bindings have {reader}. {_CONVERSION}"
        )
    if not (found and found[0].place and found[0].place.line):
        return _parse_error(name, f"cannot read this {content.form} ({detail}): {cause}")
    # The file was read, and MLIR's verifier rejected an op in it.
    if content.form == "bytecode" and writer != reader:
        found = [*found, Diagnostic("error", "version", f"cannot read this bytecode: {cause}")]
    return ParseError(diagnostics=found)
