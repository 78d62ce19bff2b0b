"""The C++ types of a kernel's buffers and attributes."""

from __future__ import annotations

import zlib
from typing import Any

from stablehlo_ext.declarations.attribute_kinds import (
    AttributeKind,
    Boolean,
    Enumeration,
    Numbers,
    Struct,
)
from stablehlo_ext.declarations.cpp.syntax import identifier
from stablehlo_ext.declarations.fields import Attr, ValueField
from stablehlo_ext.declarations.kernel import Kernel
from stablehlo_ext.declarations.targets import targets_of

NUMBER_TYPE = "stablehlo_ext::Number"
_SCALARS = {
    **{f"{sign}int{bits}": f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)},
    "bool": "bool",
    "float32": "float",
    "float64": "double",
}
# The other dtypes have no typed `Buffer` in the headers of every supported jaxlib.
_TYPED_BUFFERS = "pred s8 s16 s32 s64 u8 u16 u32 u64 f16 bf16 f32 f64 c64 c128".split()


def buffer_type(field: ValueField[Any]) -> str:
    """Returns the type of one operand or result, without `Result` or `std::optional` around it."""
    pattern = field.pattern
    if pattern is None or pattern.conversion or pattern.element not in _TYPED_BUFFERS:
        return "xla::ffi::AnyBuffer"
    rank = "" if pattern.star else f", {len(pattern.sizes)}"
    return f"xla::ffi::Buffer<xla::ffi::{pattern.element.upper()}{rank}>"


class AttributeTypes:
    """Names the C++ type of each attribute, and collects the enums and structs that they need."""

    def __init__(self) -> None:
        self.definitions: dict[str, str] = {}  # By name, each after those that it uses.
        self.uses_number = False

    def of(self, kernel: type[Kernel], attr: Attr) -> str:
        """Returns the type of `attr`. Raises ValueError if XLA's FFI cannot decode it."""
        owner = f"{kernel.__name__}.{attr.name}"
        if attr.element is None:
            return self._of_kind(attr.kind, owner)
        element = kernel._schema.elements[attr.element.name]
        rows, by_target = element.dtypes, list(targets_of(kernel).values())
        is_listed = not element.kinds
        if all(by_target) and element is next(iter(kernel._schema.elements.values())):
            rows, is_listed = [row for target_rows in by_target for row in target_rows], True
        types = {_scalar(row.dtype, owner) for row in rows}
        if not attr.is_array:
            self.uses_number = True
            return NUMBER_TYPE
        if len(types) != 1 or not is_listed:
            raise ValueError(
                f"{owner}: in C++ an array needs one dtype, and {element.name} has several"
            )
        return f"xla::ffi::Span<const {types.pop()}>"

    def _of_kind(self, kind: AttributeKind, owner: str) -> str:
        if isinstance(kind, Numbers):
            scalar = _scalar(kind.dtype, owner)
            return f"xla::ffi::Span<const {scalar}>" if kind.is_array else scalar
        if isinstance(kind, Enumeration):
            return self._define(kind.name, self._enum_lines(kind, owner), owner)
        if isinstance(kind, Struct):
            return self._define(kind.name, self._struct_lines(kind, owner), owner)
        return "bool" if isinstance(kind, Boolean) else "std::string_view"

    def _enum_lines(self, kind: Enumeration, owner: str) -> list[str]:
        members = [
            f"  {identifier(name, owner)} = {value}," for name, value in kind.members.items()
        ]
        decoding = f"XLA_FFI_REGISTER_ENUM_ATTR_DECODING(::{kind.name});"
        return [f"enum class {kind.name} : int32_t {{", *members, "};", decoding]

    def _struct_lines(self, kind: Struct, owner: str) -> list[str]:
        types = {
            identifier(name, owner): self._of_kind(member, f"{owner}.{name}")
            for name, member in kind.members.items()
        }
        members = [f'    xla::ffi::StructMember<{type}>("{name}")' for name, type in types.items()]
        return [
            f"struct {kind.name} {{",
            *[f"  {type} {name};" for name, type in types.items()],
            "};",
            "XLA_FFI_REGISTER_STRUCT_ATTR_DECODING(",
            ",\n".join([f"    ::{kind.name}", *members]) + ");",
        ]

    def _define(self, name: str, lines: list[str], owner: str) -> str:
        body = "\n".join(lines)
        # Two headers may share a type. If their versions differ, so do the guards, and C++ objects.
        guard = f"SX_TYPE_{global_name(name, owner)}_{zlib.crc32(body.encode()):08X}"
        text = f"#ifndef {guard}\n#define {guard}\n{body}\n#endif\n"
        if self.definitions.setdefault(name, text) != text:
            raise ValueError(f"{owner}: two different attribute types are named {name}")
        return f"::{name}"


def global_name(name: str, owner: str) -> str:
    """Returns `name` if it can name a type in the global namespace, or else raises ValueError."""
    if name in ("std", "xla", "stablehlo_ext"):
        raise ValueError(f"{owner}: {name} is a C++ namespace; rename it")
    return identifier(name, owner)


def _scalar(dtype: Any, owner: str) -> str:
    if dtype.name not in _SCALARS:
        raise ValueError(f"{owner}: XLA's FFI cannot decode an attribute of type {dtype}")
    return _SCALARS[dtype.name]
