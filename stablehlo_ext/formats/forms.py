"""Tells from its content which form a module was saved in."""

from __future__ import annotations

import json
import re
import struct
from typing import Literal, NamedTuple

from stablehlo_ext.core import bytecode
from stablehlo_ext.core.diagnostics import ParseError

_ARTIFACT_PRODUCER = b"StableHLO_v"
# The place of `mlir_module_serialized` in the vtable of JAX's `Exported` flatbuffer.
_ARTIFACT_SLOT = 30
_HEAD_SIZE = 4096

_NOT_MLIR = {
    rb"\s*(//.*\n\s*)*(HloModule\s|ENTRY\s)": (
        "this is HLO text, not MLIR; ask JAX for StableHLO with `lowered.as_text('stablehlo')`"
    ),
    rb"\s*(bytearray\()?b['\"]": (
        "this is a Python repr of bytes; write the bytes themselves, to a file opened with 'wb'"
    ),
    rb"ML(\xef\xbf\xbd|\xc3\xaf|[^\0-\x7f]{2,3}|\?)R": (
        "this is MLIR bytecode that was damaged by being saved as text; save it as binary"
    ),
    rb"\x1f\x8b|PK\x03\x04|\x28\xb5\x2f\xfd": "this is a compressed file; unpack it first",
    rb"version https://git-lfs": "this is a Git LFS pointer; run `git lfs pull`",
    rb"[^\0]*\0": "this is binary data, but not MLIR bytecode, a portable artifact or a JAX export",
}


class Content(NamedTuple):
    """What to hand to MLIR. Text is UTF-8; `version` is an artifact's StableHLO version."""

    form: Literal["text", "bytecode", "artifact"]
    data: bytes
    version: str | None = None


def sniff(data: bytes) -> Content:
    if data.startswith(bytecode.MAGIC):
        return _bytecode_or_artifact(data)
    if (artifact := _artifact_in_export(data)) is not None:
        return _bytecode_or_artifact(artifact)
    text = _as_utf8(data)
    for pattern, cause in _NOT_MLIR.items():
        if re.match(pattern, text[:_HEAD_SIZE]):
            raise ParseError(cause)
    return Content("text", text)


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


def _artifact_in_export(data: bytes) -> bytes | None:
    """The artifact in what `Exported.serialize()` wrote, a flatbuffer with no identifier."""

    def read(code: str, position: int) -> int:
        number: int = struct.unpack_from(f"<{code}", data, position)[0]
        return number

    try:
        root = read("I", 0)
        vtable = root - read("i", root)
        if not (root < _HEAD_SIZE and vtable >= 4 and _ARTIFACT_SLOT < read("H", vtable) < 512):
            return None
        field = root + read("H", vtable + _ARTIFACT_SLOT)
    except struct.error:
        return None
    try:
        start = field + read("I", field) + 4
        size = read("I", start - 4)
    except struct.error:
        start, size = len(data), 1
    if not bytecode.MAGIC.startswith(data[start : start + len(bytecode.MAGIC)]):
        return None
    if start + size > len(data):
        raise ParseError("this serialized JAX export is truncated")
    return data[start : start + size]


def _as_utf8(data: bytes) -> bytes:
    encoding = json.detect_encoding(data)
    if encoding.startswith("utf-8"):
        return data.removeprefix(b"\xef\xbb\xbf")  # MLIR allows any bytes in comments.
    try:
        return data.decode(encoding).encode()
    except UnicodeError as error:
        raise ParseError(f"this is binary data, or truncated {encoding} text: {error}") from None
