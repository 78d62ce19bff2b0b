"""The little of MLIR's bytecode that the bindings do not expose.

The format is specified at https://mlir.llvm.org/docs/BytecodeFormat/.
"""

from __future__ import annotations

import io
from typing import NamedTuple

from stablehlo_ext._bindings import ir

MAGIC = b"ML\xefR"
_ATTRIBUTES, _RESOURCES, _RESOURCE_SIZES = 2, 5, 6  # The numbers of sections.
_IS_ALIGNED, _PADDING = 0x80, b"\xcb"
_HEAP_ALIGNMENT = 16
_DENSE_ELEMENTS_CODE = bytes([18 << 1 | 1])


def to_bytecode(op: ir.Operation) -> bytes:
    buffer = io.BytesIO()
    op.write_bytecode(buffer)
    return buffer.getvalue()


def _read_varint(data: bytes | memoryview, position: int) -> tuple[int, int]:
    """The number at `position`, and the position after it."""
    first = data[position]
    if first == 0:
        return int.from_bytes(data[position + 1 : position + 9], "little"), position + 9
    size = (first & -first).bit_length()
    return int.from_bytes(data[position : position + size], "little") >> size, position + size


def read_header(data: bytes) -> tuple[int, bytes, int]:
    """The format's version, the producer, and where the sections start."""
    version, start = _read_varint(data, len(MAGIC))
    end = data.index(b"\0", start)
    return version, data[start:end], end + 1


def _varint(number: int) -> bytes:
    return b"\0" + number.to_bytes(8, "little")


class _Section(NamedTuple):
    head: int
    start: int
    end: int
    alignment: int


def _sections(data: bytes) -> dict[int, _Section]:
    found, head = {}, read_header(data)[2]
    while head < len(data):
        (size, start), alignment = _read_varint(data, head + 1), 1
        if data[head] & _IS_ALIGNED:
            alignment, start = _read_varint(data, start)
            start += -start % alignment
        found[data[head] & ~_IS_ALIGNED] = _Section(head, start, start + size, alignment)
        head = start + size
    return found


def _written_alone(attribute: ir.Attribute) -> bytes:
    holder = ir.Module.create(ir.Location.unknown(attribute.context))
    holder.operation.attributes["x.x"] = attribute
    return to_bytecode(holder.operation)


def raw_elements(literal: ir.Attribute) -> memoryview:
    """The bytes of a dense literal: one element for a splat, and one-bit elements packed."""
    data = _written_alone(literal)
    # Only the holder's dictionary, key and location come earlier, and their bytes are smaller.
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
    """An entry holds an alignment, a size, padding and the data."""
    size, _ = _read_varint(entry, _read_varint(entry, 0)[1])
    return entry[len(entry) - size :]


def with_heap_alignment(data: bytes) -> bytes:
    """`data`, with no resource aligned more widely than a `bytes` object is.

    MLIR refuses bytecode whose buffer lacks the alignment of its resources, which is often 64.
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
