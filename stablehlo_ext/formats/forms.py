"""Tells from its content which form a module was saved in."""

from __future__ import annotations

import json
import re
from typing import Literal, NamedTuple

from stablehlo_ext.core import bytecode
from stablehlo_ext.core.diagnostics import ParseError
from stablehlo_ext.core.origin import Export
from stablehlo_ext.formats import hlo
from stablehlo_ext.formats.exports import read_export

_ARTIFACT_PRODUCER = b"StableHLO_v"
_HEAD_SIZE = 4096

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
    """What to hand to a reader. Text is UTF-8; `version` is an artifact's StableHLO version."""

    form: Literal["text", "bytecode", "artifact", "HLO text", "HLO proto"]
    data: bytes
    version: str | None = None
    export: Export | None = None
    path: str | None = None  # Of a file that holds exactly `data`, for MLIR to read itself.


def sniff(data: bytes) -> Content:
    if data.startswith(bytecode.MAGIC):
        return _bytecode_or_artifact(data)
    if (found := read_export(data)) is not None:
        return _bytecode_or_artifact(found[0])._replace(export=found[1])
    if (proto := hlo.module_proto(data)) is not None:
        return Content("HLO proto", proto)
    text = _as_utf8(data)
    for pattern, cause in _NOT_MLIR.items():
        if re.match(pattern, text[:_HEAD_SIZE]):
            raise ParseError(cause)
    if b"\r" in text and text.count(b"\r") > text.count(b"\n"):  # MLIR counts only LF as a line.
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return Content("HLO text" if hlo.is_text(text) else "text", text)


def _bytecode_or_artifact(data: bytes) -> Content:
    try:
        format_version, producer, _ = bytecode.read_header(data)
    except (IndexError, ValueError):
        raise ParseError("the bytecode is truncated") from None
    if producer.startswith(_ARTIFACT_PRODUCER):
        version = producer.removeprefix(_ARTIFACT_PRODUCER).decode(errors="replace")
        return Content("artifact", data, version)
    # The earliest artifacts do not name StableHLO as their producer.
    is_early = format_version == 0 or producer == b"MLIRxxx-trunk"
    return Content("artifact" if is_early and b"vhlo\0" in data else "bytecode", data)


def _as_utf8(data: bytes) -> bytes:
    encoding = json.detect_encoding(data)
    if encoding.startswith("utf-8"):
        return data.removeprefix(b"\xef\xbb\xbf")  # MLIR allows any bytes in comments.
    try:
        return data.decode(encoding).encode()
    except UnicodeError as error:
        raise ParseError(f"this is binary data, or truncated {encoding} text: {error}") from None
