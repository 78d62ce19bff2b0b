"""Reading a module in any saved form."""

from __future__ import annotations

import contextlib
import os
import re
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
from stablehlo_ext.core.isolation import start_child
from stablehlo_ext.core.lifetime import remember
from stablehlo_ext.core.operations import blocks, find_ops
from stablehlo_ext.core.origin import Origin, Source
from stablehlo_ext.core.progress import announced
from stablehlo_ext.formats import hlo
from stablehlo_ext.formats.artifacts import is_newer
from stablehlo_ext.formats.exports import Exported, Lowered, bind_constants, is_staged, read_staged
from stablehlo_ext.formats.forms import Content, sniff
from stablehlo_ext.formats.nesting import MAX_NESTING, nesting_depth

_MAX_KEPT_SOURCE = 1 << 20
_MODEL_SIZE = 1 << 24  # Whoever loads this much will probably need the refiner next.
# MLIR's words for an attribute or a type whose dialect it lacks.
_IS_VENDORS = re.compile(
    "(attribute|type) created with unregistered dialect|dialect '.*' is unknown"
)


def parse(
    source: str | bytes | bytearray | memoryview | Exported | Lowered,
    *,
    filename: str | os.PathLike[str] | None = None,
    context: ir.Context | None = None,
) -> ir.Module:
    """Reads text, bytecode, a portable artifact, HLO, a JAX export or a lowered function.

    `filename` names the text in locations. MLIR's verifier runs; `verify` checks the rest.
    """
    if isinstance(source, os.PathLike):
        raise TypeError("source is a path: read files with load()")
    data, export = read_staged(source) if is_staged(source) else (source, None)
    name = "-" if filename is None else display_name(filename, "filename")
    content = sniff_bytes(arguments.text_bytes(data, "source"), name)
    content = content._replace(export=export or content.export)
    module = read(content, name, given_or_new_context(context))[0]
    if constants := _bindings.hoisted_constants(source):
        bind_constants(module, constants)
    return module


def load(path: str | os.PathLike[str], *, context: ir.Context | None = None) -> ir.Module:
    """Reads a file in any form that `parse` takes. Its content decides, never its name."""
    name = display_name(path, "path")
    return read(read_file(path), name, given_or_new_context(context))[0]


def as_module(module: Any) -> ir.Module:
    """A module, or that of an `Exported` or a `Lowered`."""
    if is_staged(module):
        return parse(module)
    if not isinstance(module, ir.Module):
        raise arguments.wrong_type("module", "a Module, an Exported or a Lowered", module)
    require_dialect(module.context)
    return module


def display_name(path: object, argument: str) -> str:
    if not isinstance(path, (str, bytes, os.PathLike)):
        raise arguments.wrong_type(argument, "a str or a path", path)
    return os.fsencode(path).decode(errors="replace")


def read_file(path: str | os.PathLike[str]) -> Content:
    name = display_name(path, "path")
    if os.path.isdir(path):
        raise ParseError(f"{name}: this is a folder (a directory), not a file")
    with open(path, "rb") as file:
        if os.fstat(file.fileno()).st_size >= _MODEL_SIZE:
            start_child()
        data = file.read()
    content = sniff_bytes(data, name)
    is_as_saved = content.form == "text" and content.data is data and os.path.isfile(name)
    return content._replace(path=name) if is_as_saved and _bindings.CAN_PARSE_FILES else content


def sniff_bytes(data: bytes, name: str) -> Content:
    try:
        return sniff(data)
    except ParseError as error:
        raise _refusal(name, str(error)) from None


def read(
    content: Content,
    name: str,
    context: ir.Context,
    first_line: int = 1,
    allows_vendors: bool = True,
) -> tuple[ir.Module, list[Diagnostic]]:
    """The module in `content`, and the parser's warnings."""
    is_hlo = content.form in ("HLO text", "HLO proto")
    if is_hlo or content.form == "artifact":
        require_dialect(context)
    if is_hlo:
        content = Content("bytecode", _converted(content, name))
    source = Source(name, content.data, first_line) if content.form == "text" else None
    if source and nesting_depth(source.text) > MAX_NESTING:
        raise _refusal(name, f"brackets nest more than {MAX_NESTING} deep")
    with announced(f"reading {name}", len(content.data)):
        module, found = _attempt(content, context)
        is_vendors = module is None and any(_IS_VENDORS.search(d.message) for d in found)
        if is_vendors and allows_vendors:
            with unknown_dialects_allowed(context):
                module, found = _attempt(content, context)
            found += mlir_diagnostics(module.operation) if module else []  # Finds unknown ops.
    found = quote_source(found, source) if source else found
    if module is None or has_errors(found):
        raise _bad_text(source, found, context) if source else _bad_binary(content, name, found)
    if is_hlo:
        hlo.mark_elided_constants(module)
    if source and name != "-" and not content.path:
        _name_locations(module, source)
    kept = source if source and len(source.text) <= _MAX_KEPT_SOURCE else None
    remember(module).origin = Origin(kept, content.export, is_vendors)
    return module, found


def _converted(content: Content, name: str) -> bytes:
    try:
        return hlo.to_bytecode(content.data, is_text=content.form == "HLO text")
    except ParseError as error:
        raise _refusal(name, str(error)) from None


def _attempt(content: Content, context: ir.Context) -> tuple[ir.Module | None, list[Diagnostic]]:
    module, data = None, content.data
    if content.form != "text":
        with contextlib.suppress(
            IndexError, KeyError, ZeroDivisionError
        ):  # MLIR says what is damaged.
            data = bytecode.with_heap_alignment(data)
    # The ValueError of a bad artifact says nothing: its cause is among the diagnostics.
    with capture(context) as found, contextlib.suppress(ValueError):
        if content.form == "artifact":
            module = stablehlo.deserialize_portable_artifact(context, data)
        elif content.path:
            module = ir.Module.parseFile(content.path, context)
        else:
            module = ir.Module.parse(data, context)
    return module, found


def _bad_text(source: Source, found: list[Diagnostic], context: ir.Context) -> ParseError:
    if not context.is_registered_operation("stablehlo.custom_call") and b"hlo." in source.text:
        require_dialect(context)
    error = ParseError(diagnostics=found)
    if re.fullmatch(rb"[^\s\0]{1,1000}", source.text) and os.path.isfile(source.text):
        error.add_note("the source is the name of a file: read files with load()")
    return error


def _refusal(name: str, cause: str) -> ParseError:
    return ParseError(cause if name == "-" else f"{name}: {cause}")


def _name_locations(module: ir.Module, source: Source) -> None:
    """`Module.parse` takes no file name, and calls every text `-`."""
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


def _bad_binary(content: Content, name: str, found: list[Diagnostic]) -> ParseError:
    detail = found[0].message if found else "no detail"
    if content.version and is_newer(content.version):
        error = _refusal(
            name,
            f"the artifact is too new: it is for StableHLO {content.version}, and these bindings "
            f"read up to {stablehlo.get_current_version()}; upgrade jaxlib ({detail})",
        )
        error.diagnostics = [*found, Diagnostic("error", "version", str(error))]
        return error
    if found and found[0].place and found[0].place.line:
        return ParseError(diagnostics=found)  # It was read, and MLIR's verifier refused it.
    return _refusal(name, f"the {content.form} is truncated, damaged or too new: {detail}")
