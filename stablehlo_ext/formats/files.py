"""Reading modules in any saved form, and writing portable artifacts."""

from __future__ import annotations

import os
import re
from typing import Protocol

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import ir, stablehlo
from stablehlo_ext.core import arguments
from stablehlo_ext.core.context import given_or_new_context, require_dialect
from stablehlo_ext.core.diagnostics import (
    Diagnostic,
    ParseError,
    capture,
    mlir_diagnostics,
    quote_source,
    raise_on_errors,
)
from stablehlo_ext.core.lifetime import remember
from stablehlo_ext.core.operations import blocks, copy_module, find_ops
from stablehlo_ext.formats.forms import Content, sniff
from stablehlo_ext.formats.nesting import MAX_NESTING, nesting_depth

_MAX_KEPT_SOURCE = 1 << 20
_VERSION = re.compile(r"[0-9]{1,9}\.[0-9]{1,9}\.[0-9]{1,9}")


class Exported(Protocol):
    """What `parse` needs of a `jax.export.Exported`."""

    @property
    def mlir_module_serialized(self) -> bytes: ...


def parse(
    source: str | bytes | bytearray | memoryview | Exported,
    *,
    filename: str | os.PathLike[str] | None = None,
    context: ir.Context | None = None,
) -> ir.Module:
    """Reads text, bytecode, a portable artifact, or a JAX export (serialized or not).

    `filename` names the text in locations. MLIR's verifier runs; `verify` checks the rest.
    """
    if isinstance(source, os.PathLike):
        raise TypeError("source is a path: read files with load()")
    data = arguments.text_bytes(getattr(source, "mlir_module_serialized", source), "source")
    name = "-" if filename is None else display_name(filename, "filename")
    return read(data, name, given_or_new_context(context))[0]


def load(path: str | os.PathLike[str], *, context: ir.Context | None = None) -> ir.Module:
    """Reads a file in any form that `parse` takes. Its content decides, never its name."""
    name = display_name(path, "path")
    return read(read_file(path), name, given_or_new_context(context), on_disk=True)[0]


def display_name(path: object, argument: str) -> str:
    if not isinstance(path, (str, bytes, os.PathLike)):
        raise arguments.wrong_type(argument, "a str or a path", path)
    return os.fsencode(path).decode(errors="replace")


def read_file(path: str | os.PathLike[str]) -> bytes:
    if os.path.isdir(path):
        raise ParseError(
            f"{display_name(path, 'path')}: this is a folder (a directory), not a file"
        )
    with open(path, "rb") as file:
        return file.read()


def sniff_file(data: bytes, name: str) -> Content:
    try:
        return sniff(data)
    except ParseError as error:
        raise _refusal(name, str(error)) from None


def read(
    data: bytes, name: str, context: ir.Context, *, on_disk: bool = False, keep_vhlo: bool = False
) -> tuple[ir.Module, list[Diagnostic]]:
    """The module in `data`, and the parser's warnings. `on_disk` says that file `name` holds it."""
    content = sniff_file(data, name)
    if keep_vhlo and content.form == "artifact":
        content = content._replace(form="bytecode")
    if content.form != "text":
        return _read_binary(content, name, context)
    text = content.data
    if nesting_depth(text) > MAX_NESTING:
        raise _refusal(name, f"brackets nest more than {MAX_NESTING} deep")
    from_file = on_disk and text is data and _bindings.CAN_PARSE_FILES and os.path.isfile(name)
    module = None
    with capture(context) as found:
        module = ir.Module.parseFile(name, context) if from_file else ir.Module.parse(text, context)
    found = quote_source(found, name, text)
    if module is None:
        error = ParseError(diagnostics=found)
        if not context.is_registered_operation("stablehlo.custom_call") and b"hlo." in text:
            require_dialect(context)
        if re.fullmatch(rb"[^\s\0]{1,1000}", text) and os.path.isfile(text):
            error.add_note("the source is the name of a file: read files with load()")
        raise error
    if not from_file and name != "-":
        _name_locations(module, name)
    remember(module).source = (name, text) if len(text) <= _MAX_KEPT_SOURCE else None
    return module, found


def _refusal(name: str, cause: str) -> ParseError:
    return ParseError(cause if name == "-" else f"{name}: {cause}")


def _name_locations(module: ir.Module, name: str) -> None:
    """`Module.parse` takes no file name, and calls every text `-`."""
    unnamed = re.compile(r'loc\("-":(\d+):(\d+)\)')
    context = module.context

    def renamed(location: ir.Location) -> ir.Location:
        match = unnamed.fullmatch(str(location))
        return ir.Location.file(name, int(match[1]), int(match[2]), context) if match else location

    for op in find_ops(module.operation) if _bindings.CAN_MOVE_OP_LOCATIONS else ():
        op.location = renamed(op.location)
        if len(op.regions) and _bindings.CAN_MOVE_ARGUMENT_LOCATIONS:
            for argument in (argument for block in blocks(op) for argument in block.arguments):
                argument.set_location(renamed(argument.location))


def _read_binary(
    content: Content, name: str, context: ir.Context
) -> tuple[ir.Module, list[Diagnostic]]:
    module = None
    if content.form == "artifact":
        require_dialect(context)
    with capture(context) as found:
        if content.form == "bytecode":
            module = ir.Module.parse(content.data, context)
        else:
            try:
                module = stablehlo.deserialize_portable_artifact(context, content.data)
            except ValueError:
                module = None  # The cause is among the diagnostics.
    if module is not None:
        remember(module)
        return module, found
    detail = found[0].message if found else "no detail"
    if content.version and _is_newer(content.version):
        raise _refusal(
            name,
            f"the artifact is too new: it is for StableHLO {content.version}, and these bindings "
            f"read up to {stablehlo.get_current_version()}; upgrade jaxlib ({detail})",
        )
    if found and found[0].place and found[0].place.line:
        raise ParseError(diagnostics=found)  # It was read, and MLIR's verifier refused it.
    raise _refusal(name, f"the {content.form} is truncated, damaged or too new: {detail}")


def _is_newer(version: str) -> bool:
    current = _bindings.version_tuple(stablehlo.get_current_version())
    return bool(_VERSION.fullmatch(version)) and _bindings.version_tuple(version) > current


def check_target_version(version: object) -> str:
    oldest, newest = stablehlo.get_minimum_version(), stablehlo.get_current_version()
    if version is None or version == "current":
        return str(newest)
    text = arguments.instance(version, str, "target_version")
    if not (
        _VERSION.fullmatch(text)
        and _bindings.version_tuple(text) >= _bindings.version_tuple(oldest)
        and not _is_newer(text)
    ):
        raise ValueError(f"target_version must be from {oldest} to {newest}, got {text!r}")
    return text


def serialize(module: ir.Module, *, target_version: str | None = None) -> bytes:
    """A portable artifact for StableHLO `target_version`, by default that of the bindings."""
    arguments.instance(module, ir.Module, "module")
    require_dialect(module.context)
    version = check_target_version(target_version)
    raise_on_errors(mlir_diagnostics(module.operation))
    with capture(module.context) as found:
        try:
            # The bindings rewrite their argument to VHLO, even when they fail.
            return bytes(stablehlo.serialize_portable_artifact(copy_module(module), version, True))
        except ValueError:
            pass
    causes = "\n".join(map(str, found))
    raise ValueError(f"the module cannot be written for StableHLO {version}:\n{causes}")
