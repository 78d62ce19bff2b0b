"""The few operations on MLIR's bytecode that the bindings do not expose.

The format is specified at https://mlir.llvm.org/docs/BytecodeFormat/.
"""

from __future__ import annotations

import io
from typing import BinaryIO, NamedTuple

from stablehlo_ext._bindings import ir

MAGIC = b"ML\xefR"
# From this version of the format on, an op's properties are stored by position and not by name.
PROPERTIES_VERSION = 5
_STRINGS, _ATTRIBUTES, _RESOURCES, _RESOURCE_SIZES, _PROPERTIES = 0, 2, 5, 6, 8  # Section IDs.
_MAX_HEADER, _MAX_SECTION_HEADER = 4096, 19
_IS_ALIGNED, _PADDING = 0x80, b"\xcb"
_HEAP_ALIGNMENT = 16
_DENSE_ELEMENTS_CODE = bytes([18 << 1 | 1])


def to_bytecode(op: ir.Operation) -> bytes:
    buffer = io.BytesIO()
    op.write_bytecode(buffer)
    return buffer.getvalue()


def _read_varint(data: bytes | memoryview, position: int) -> tuple[int, int]:
    """Returns the variable-length integer at `position`, and the position after it."""
    first = data[position]
    if first == 0:
        return int.from_bytes(data[position + 1 : position + 9], "little"), position + 9
    size = (first & -first).bit_length()
    return int.from_bytes(data[position : position + size], "little") >> size, position + size


def read_header(data: bytes) -> tuple[int, bytes, int]:
    """Returns the format's version, the producer, and the offset of the first section."""
    version, start = _read_varint(data, len(MAGIC))
    end = data.index(b"\0", start)
    return version, data[start:end], end + 1


def own_producer() -> str:
    """Returns the name that these bindings put in a header, such as `MLIR23.0.0git`."""
    empty = ir.Module.create(ir.Location.unknown(ir.Context()))
    return read_header(to_bytecode(empty.operation))[1].decode()


def with_producer(data: bytes, producer: bytes) -> bytes:
    """Returns `data` with another producer. This shifts the sections, so none may be aligned."""
    _, start = _read_varint(data, len(MAGIC))
    return b"".join([data[:start], producer, memoryview(data)[data.index(b"\0", start) :]])


def _varint(number: int) -> bytes:
    return b"\0" + number.to_bytes(8, "little")


class _Section(NamedTuple):
    head: int
    start: int
    end: int
    alignment: int


def _read_sections(file: BinaryIO) -> dict[int, _Section]:
    """Locates each section by its ID, reading only their headers.

    Raises a ValueError or an IndexError unless the sections are complete and fill the file.
    """
    file_size = file.seek(0, io.SEEK_END)
    file.seek(0)
    version, _, head = read_header(file.read(_MAX_HEADER))
    found = {}
    while head < file_size:
        file.seek(head)
        fields = file.read(_MAX_SECTION_HEADER)
        section_id, alignment = fields[0] & ~_IS_ALIGNED, 1
        size, length = _read_varint(fields, 1)
        if fields[0] & _IS_ALIGNED:
            alignment, length = _read_varint(fields, length)
        if section_id in found or alignment == 0:
            raise ValueError("a section header is damaged")
        start = head + length + -(head + length) % alignment
        found[section_id] = _Section(head, start, start + size, alignment)
        head = start + size
    last_id = _PROPERTIES if version >= PROPERTIES_VERSION else _STRINGS
    if head > file_size or last_id not in found:
        raise ValueError("a section is truncated or missing")
    return found


def _sections(data: bytes) -> dict[int, _Section]:
    return _read_sections(io.BytesIO(data))


def is_complete(file: BinaryIO) -> bool:
    """Whether the bytecode has all its sections and nothing after them. Moves the file position."""
    try:
        _read_sections(file)
    except (IndexError, ValueError):
        return False
    return True


def has_resources(file: BinaryIO) -> bool:
    """Whether complete bytecode holds the data of a resource. Moves the file position."""
    section = _read_sections(file).get(_RESOURCES)
    return section is not None and section.start < section.end


def _written_alone(attribute: ir.Attribute) -> bytes:
    """Returns the bytecode of an empty module that has only this attribute."""
    holder = ir.Module.create(ir.Location.unknown(attribute.context))
    holder.operation.attributes["x.x"] = attribute
    return to_bytecode(holder.operation)


def raw_elements(literal: ir.Attribute) -> memoryview:
    """Returns the bytes of a dense literal. A splat has one element, and booleans are packed."""
    data = _written_alone(literal)
    # Only the module's dictionary, key and location come first, and none has this byte.
    position = data.index(_DENSE_ELEMENTS_CODE, _sections(data)[_ATTRIBUTES].start) + 1
    _, position = _read_varint(data, position)  # The literal's type.
    size, position = _read_varint(data, position)
    return memoryview(data)[position : position + size]


def raw_resource(resource: ir.Attribute) -> memoryview | None:
    """The bytes of a `dense_resource`, or None if they were elided."""
    data = _written_alone(resource)
    section = _sections(data).get(_RESOURCES)
    if section is None or section.start == section.end:
        return None
    return _blob(memoryview(data)[section.start : section.end])


def _blob(entry: memoryview) -> memoryview:
    """Returns the data of a resource entry, which follows its alignment, size and padding."""
    size, _ = _read_varint(entry, _read_varint(entry, 0)[1])
    return entry[len(entry) - size :]


def with_heap_alignment(data: bytes) -> bytes:
    """Returns `data` with each resource's alignment lowered to that of a `bytes` object.

    MLIR rejects bytecode in a buffer that is less aligned than its resources, which often ask for
    64.
    """
    sections = _sections(data)
    if _RESOURCES not in sections or sections[_RESOURCES].alignment <= _HEAP_ALIGNMENT:
        return data
    whole, listed = memoryview(data), sections[_RESOURCE_SIZES]
    source, position = sections[_RESOURCES].start, listed.start
    sizes, entries, total = bytearray(), list[bytes | memoryview](), 0

    def read(*, copy: bool = True) -> int:
        nonlocal position
        number, position = _read_varint(data, position)
        sizes.extend(_varint(number) * copy)
        return number

    read()  # How many groups belong to no dialect.
    while position < listed.end:
        read()  # The group's owner.
        for _ in range(read()):
            read()  # The entry's name.
            size, kind = read(copy=False), data[position]
            parts: list[bytes | memoryview] = [whole[source : source + size]]
            if size and kind == 0:
                blob = _blob(whole[source : source + size])
                head = _varint(_HEAP_ALIGNMENT) + _varint(len(blob))
                parts = [head, _PADDING * (-(total + len(head)) % _HEAP_ALIGNMENT), blob]
            sizes.extend(_varint(sum(map(len, parts))) + bytes([kind]))
            entries += parts
            source, position, total = source + size, position + 1, total + sum(map(len, parts))
    kept = [s for n, s in sections.items() if n not in (_RESOURCES, _RESOURCE_SIZES)]
    start = b"".join(
        [
            data[: read_header(data)[2]],
            *[whole[section.head : section.end] for section in kept],
            bytes([_RESOURCE_SIZES]) + _varint(len(sizes)) + sizes,
            bytes([_RESOURCES | _IS_ALIGNED]) + _varint(total) + _varint(_HEAP_ALIGNMENT),
        ]
    )
    return b"".join([start, _PADDING * (-len(start) % _HEAP_ALIGNMENT), *entries])
