"""HLO text and protos, through XLA's own importer."""

from __future__ import annotations

import re

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import ir
from stablehlo_ext.core.diagnostics import ParseError
from stablehlo_ext.core.isolation import run_isolated
from stablehlo_ext.core.operations import CUSTOM_CALL, find_ops, target_of

_TEXT = re.compile(
    rb"(?:\s++|//[^\n]*+|/\*.*?\*/)*+"
    rb"(HloModule\s|ENTRY\s|%?[\w.-]+\s*(\([^\n]*)?\{\s*(ROOT\s+)?%?[\w.-]+\s*=\s*\(*\w+\[)",
    re.DOTALL,
)
# XLA prints this for a large constant, and reads it back as numbers of its own choosing.
_ELIDED_CONSTANT = re.compile(rb"\bconstant\([\s{]*\.\.\.[\s}]*\)")
_ELIDED = "stablehlo_ext.elided"
# A message starts with its first field, which has a length.
_FIRST_FIELD = re.compile(rb"\n([\x80-\xff]{0,8}[\0-\x7f])")


def is_text(text: bytes) -> bool:
    return _TEXT.match(text) is not None


def module_proto(data: bytes) -> bytes | None:
    """The `HloModuleProto` that `data` is, or that starts an `HloProto` or `HloSnapshot`."""
    start, end = 0, len(data)
    for _ in range(3):
        if not (field := _FIRST_FIELD.match(data, start, end)):
            return None
        size = sum((byte & 0x7F) << 7 * i for i, byte in enumerate(field[1]))
        if re.fullmatch(rb"[ -~]+[\x12\x1a]", data[field.end() : field.end() + min(size, 999) + 1]):
            return data[start:end]  # A name, and then the entry's name or a computation.
        start, end = field.end(), field.end() + size
    return None


def to_bytecode(hlo: bytes, *, is_text: bool) -> bytes:
    if is_text:
        hlo = _ELIDED_CONSTANT.sub(f'custom-call(), custom_call_target="{_ELIDED}"'.encode(), hlo)
    _bindings.require_xla()
    try:
        return run_isolated("XLA's importer", _bindings.hlo_to_bytecode, hlo, is_text)
    except (ValueError, RuntimeError) as error:
        cause = str(error).rpartition("was parsing ")[2].replace("error: ", "", 1).strip()
        raise ParseError(f"XLA cannot read this HLO: {cause[:2000]}") from None


def mark_elided_constants(module: ir.Module) -> None:
    """Spells them as MLIR's printer does."""
    for call in find_ops(module.operation, {CUSTOM_CALL}):
        if target_of(call) == _ELIDED:
            type, place = call.result.type, ir.InsertionPoint(call)
            value = ir.Attribute.parse(f"dense_resource<__elided__> : {type}", module.context)
            constant = ir.Operation.create(
                "stablehlo.constant", [type], [], {"value": value}, loc=call.location, ip=place
            )
            call.result.replace_all_uses_with(constant.result)
            call.erase()
