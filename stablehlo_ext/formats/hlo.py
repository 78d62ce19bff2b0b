"""Reads HLO text and protos with XLA's importer."""

from __future__ import annotations

import re

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import ir
from stablehlo_ext.core.diagnostics import ParseError
from stablehlo_ext.core.isolation import run_isolated
from stablehlo_ext.core.operations import CUSTOM_CALL, find_ops, target_of

# After any comments: a module's header, or a computation and its first instruction.
_TEXT = re.compile(
    rb"(?:\s++|//[^\n]*+|/\*.*?\*/)*+"
    rb"(HloModule\s|ENTRY\s|%?[\w.-]+\s*(\([^\n]*)?\{\s*(ROOT\s+)?%?[\w.-]+\s*=\s*\(*\w+\[)",
    re.DOTALL,
)
# What XLA prints and cannot parse back. Strings are matched so that their contents are skipped.
_UNPARSABLE = re.compile(
    rb'"(?:[^"\\\n]++|\\.)*+"'
    rb"|(?P<elided_constant>\bconstant\([\s{]*\.\.\.[\s}]*\))"
    rb"|(?P<api_version>,\s*api_version=API_VERSION_UNSPECIFIED\b)"
)
_ELIDED = "stablehlo_ext.elided"
_REPLACEMENTS: dict[str | None, bytes] = {
    # XLA's parser would fill a constant that was printed as `{...}` with arbitrary numbers.
    "elided_constant": f'custom-call(), custom_call_target="{_ELIDED}"'.encode(),
    "api_version": b"",
}
# The tag of a protobuf's field 1, and that field's length as a varint.
_FIRST_FIELD = re.compile(rb"\n([\x80-\xff]{0,8}[\0-\x7f])")


def is_text(text: bytes) -> bool:
    """Whether `text` is HLO, as opposed to MLIR."""
    return _TEXT.match(text) is not None


def module_proto(data: bytes) -> bytes | None:
    """Returns the `HloModuleProto` in `data`, or None.

    `data` may be that message, or an `HloProto` or `HloSnapshot`, which nest it in field 1.
    """
    start, end = 0, len(data)
    for _ in range(3):
        if not (field := _FIRST_FIELD.match(data, start, end)):
            return None
        size = sum((byte & 0x7F) << 7 * i for i, byte in enumerate(field[1]))
        if re.fullmatch(rb"[ -~]+[\x12\x1a]", data[field.end() : field.end() + min(size, 999) + 1]):
            return data[start:end]  # Field 1 is a name, and field 2 or 3 follows it.
        start, end = field.end(), field.end() + size
    return None


def to_bytecode(hlo: bytes, *, is_text: bool) -> bytes:
    """Converts HLO to MLIR bytecode. Call `mark_elided_constants` on the module parsed from it."""
    if is_text:
        hlo = _UNPARSABLE.sub(lambda match: _REPLACEMENTS.get(match.lastgroup, match[0]), hlo)
    _bindings.require_xla()
    try:
        return run_isolated("XLA's importer", _bindings.hlo_to_bytecode, hlo, is_text)
    except (ValueError, RuntimeError) as error:
        cause = str(error).rpartition("was parsing ")[2].replace("error: ", "", 1).strip()
        raise ParseError(f"XLA cannot read this HLO: {cause[:2000]}") from None


def mark_elided_constants(module: ir.Module) -> None:
    """Turns the placeholders of elided constants into `dense_resource<__elided__>`, in place."""
    for call in find_ops(module.operation, {CUSTOM_CALL}):
        if target_of(call) == _ELIDED:
            type, ip = call.result.type, ir.InsertionPoint(call)
            value = ir.Attribute.parse(f"dense_resource<__elided__> : {type}", module.context)
            constant = ir.Operation.create(
                "stablehlo.constant", [type], [], {"value": value}, loc=call.location, ip=ip
            )
            call.result.replace_all_uses_with(constant.result)
            call.erase()
