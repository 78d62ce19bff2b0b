"""Detects the format of a saved module from its bytes."""

from __future__ import annotations

import io
import json
import re
from typing import BinaryIO, Literal, NamedTuple

from stablehlo_ext.core import bytecode
from stablehlo_ext.core.diagnostics import ParseError
from stablehlo_ext.core.origin import Export
from stablehlo_ext.formats import hlo
from stablehlo_ext.formats.exports import read_export

_ARTIFACT_PRODUCER = b"StableHLO_v"
_HEAD_SIZE = 4096

# Patterns for the first bytes of files that users pass by mistake, with the error for each.
_NOT_MLIR = {
    rb"\s*(bytearray\()?b['\"]": (
        "this is a Python repr of bytes; write the bytes themselves, to a file opened with 'wb'"
    ),
    rb"ML(\xef\xbf\xbd|\xc3\xaf|[^\0-\x7f]{2,3}|\?)R": (
        "this is MLIR bytecode that was damaged by being saved as text; save it as binary"
    ),
    rb"\x1f\x8b|PK\x03\x04|\x28\xb5\x2f\xfd": "this is a compressed file; unpack it first",
    rb"version https://git-lfs": "this is a Git LFS pointer; run `git lfs pull`",
    rb"[^\0]*\0": "this is binary data, but not bytecode, an artifact, an export or an HLO proto",
}


class Content(NamedTuple):
    """A saved module whose format is known, ready to be parsed."""

    form: Literal["text", "bytecode", "artifact", "HLO text", "HLO proto"]
    data: bytes  # Text is UTF-8. Of a binary file that has a `path`, only the first bytes.
    version: str | None = None  # The StableHLO version of a portable artifact.
    export: Export | None = None
    path: str | None = None  # Set if MLIR is to open the file itself.


def sniff(data: bytes) -> Content:
    """Detects the format of `data`. Raises a ParseError for what cannot be a module."""
    if data.startswith(bytecode.MAGIC):
        return _bytecode_or_artifact(data)
    if (serialized := read_export(data)) is not None:
        artifact, export = serialized
        return _bytecode_or_artifact(artifact)._replace(export=export)
    if (proto := hlo.module_proto(data)) is not None:
        return Content("HLO proto", proto)
    text = _as_utf8(data)
    for pattern, cause in _NOT_MLIR.items():
        if re.match(pattern, text[:_HEAD_SIZE]):
            raise ParseError(cause)
    if b"\r" in text and text.count(b"\r") > text.count(b"\n"):  # MLIR counts lines by LF alone.
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return Content("HLO text" if hlo.is_text(text) else "text", text)


def sniff_in_place(file: BinaryIO, path: str) -> Content | None:
    """Detects bytecode or an artifact that MLIR can map from `path`, without reading all of it.

    Returns None for any other file. Resources are excluded because MLIR would leave them in the
    mapped file, so that overwriting the file would change the module. Moves the file position.
    """
    head = file.read(_HEAD_SIZE)
    if not head.startswith(bytecode.MAGIC) or not bytecode.is_complete(file):
        return None
    if bytecode.has_resources(file) or _may_be_early_artifact(head):
        return None
    return _by_producer(head)._replace(path=path)


def _bytecode_or_artifact(data: bytes) -> Content:
    if not bytecode.is_complete(io.BytesIO(data)):
        raise ParseError("the bytecode is truncated or damaged")
    return _by_producer(data)


def _by_producer(data: bytes) -> Content:
    _, producer, _ = bytecode.read_header(data)
    if producer.startswith(_ARTIFACT_PRODUCER):
        version = producer.removeprefix(_ARTIFACT_PRODUCER).decode(errors="replace")
        return Content("artifact", data, version)
    is_artifact = _may_be_early_artifact(data) and b"vhlo\0" in data
    return Content("artifact" if is_artifact else "bytecode", data)


def _may_be_early_artifact(head: bytes) -> bool:
    """The earliest artifacts do not name StableHLO as their producer."""
    format_version, producer, _ = bytecode.read_header(head)
    return format_version == 0 or producer == b"MLIRxxx-trunk"


def _as_utf8(data: bytes) -> bytes:
    encoding = json.detect_encoding(data)
    if encoding.startswith("utf-8"):
        return data.removeprefix(b"\xef\xbb\xbf")  # MLIR allows any bytes in comments.
    try:
        return data.decode(encoding).encode()
    except UnicodeError as error:
        raise ParseError(f"this is binary data, or truncated {encoding} text: {error}") from None
