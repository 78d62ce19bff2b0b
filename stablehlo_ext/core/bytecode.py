"""The little of MLIR's bytecode that the bindings do not expose.

The format is specified at https://mlir.llvm.org/docs/BytecodeFormat/.
"""

from __future__ import annotations

import io

from stablehlo_ext._bindings import ir

MAGIC = b"ML\xefR"
_ATTRIBUTES_SECTION = 2
_DENSE_ELEMENTS_CODE = bytes([18 << 1 | 1])


def to_bytecode(op: ir.Operation) -> bytes:
    buffer = io.BytesIO()
    op.write_bytecode(buffer)
    return buffer.getvalue()


def _read_varint(data: bytes, position: int) -> tuple[int, int]:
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


def raw_elements(literal: ir.Attribute) -> memoryview:
    """The bytes of a dense literal: one element for a splat, and one-bit elements packed."""
    holder = ir.Module.create(ir.Location.unknown(literal.context))
    holder.operation.attributes["x.x"] = literal
    data = to_bytecode(holder.operation)
    position = read_header(data)[2]
    while True:
        section = data[position]
        size, position = _read_varint(data, position + 1)
        if section == _ATTRIBUTES_SECTION:
            break
        position += size
    # Only the holder's dictionary, key and location come earlier, and their bytes are smaller.
    position = data.index(_DENSE_ELEMENTS_CODE, position) + 1
    _, position = _read_varint(data, position)  # The literal's type.
    size, position = _read_varint(data, position)
    return memoryview(data)[position : position + size]
