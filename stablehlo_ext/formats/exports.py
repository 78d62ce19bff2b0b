"""JAX's exports and lowered functions, and what `Exported.serialize()` writes."""

from __future__ import annotations

import struct
from typing import Any, Protocol, TypeAlias

import numpy as np

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import ir, stablehlo
from stablehlo_ext.attributes.literals import dense
from stablehlo_ext.core import bytecode
from stablehlo_ext.core.context import entered
from stablehlo_ext.core.diagnostics import ParseError
from stablehlo_ext.core.operations import blocks
from stablehlo_ext.core.origin import Export

# The places of fields in the vtables of JAX's flatbuffer: in its root table, and in an aval.
_IN_AVALS, _PLATFORMS, _ARTIFACT, _KEPT = 10, 22, 30, 34
_SHAPE = 6
_MAX_ROOT, _MAX_VTABLE = 4096, 512


class Exported(Protocol):
    """What we need of a `jax.export.Exported`."""

    @property
    def mlir_module_serialized(self) -> bytes: ...


class Lowered(Protocol):
    """What we need of a `jax.stages.Lowered`."""

    def compiler_ir(self, dialect: str | None = None) -> Any: ...


ModuleLike: TypeAlias = ir.Module | Exported | Lowered


def is_staged(candidate: object) -> bool:
    return hasattr(candidate, "mlir_module_serialized") or hasattr(candidate, "compiler_ir")


def read_staged(staged: Any) -> tuple[bytes, Export | None]:
    """The module of an `Exported` or a `Lowered`, in a binary form."""
    if hasattr(staged, "compiler_ir"):
        return bytecode.to_bytecode(staged.compiler_ir("stablehlo").operation), None
    if not hasattr(staged, "in_avals"):
        return staged.mlir_module_serialized, None
    shapes = [tuple(map(str, staged.in_avals[i].shape)) for i in staged.module_kept_var_idx]
    return staged.mlir_module_serialized, Export(tuple(staged.platforms), tuple(shapes))


def bind_constants(module: ir.Module, arrays: list[Any]) -> None:
    """Puts back the constants that JAX made arguments of `main`, and marked `jax.const`."""
    main: Any = ir.SymbolTable(module.operation)["main"]
    block, notes = blocks(main)[0], list(main.attributes["arg_attrs"])
    positions = [i for i, note in enumerate(notes) if "jax.const" in note]
    with entered(module.context), main.location, ir.InsertionPoint.at_block_begin(block):
        for i, array in reversed(list(zip(positions, arrays, strict=True))):
            constant = stablehlo.constant(dense(np.asarray(_bindings.physical(array))))
            block.arguments[i].replace_all_uses_with(constant)
            block.erase_argument(i)
            del notes[i]
        signature = ir.FunctionType.get(block.arguments.types, main.type.results)
        main.attributes["function_type"] = ir.TypeAttr.get(signature)
        main.attributes["arg_attrs"] = ir.ArrayAttr.get(notes)


class _Flatbuffer:
    """`jax.export.deserialize` would need JAX, and the writer's own pytree types."""

    def __init__(self, data: bytes) -> None:
        self._data = data

    def number(self, code: str, position: int) -> int:
        if position < 0:
            raise struct.error
        number: int = struct.unpack_from(f"<{code}", self._data, position)[0]
        return number

    def follow(self, position: int) -> int:
        return position + self.number("I", position)

    def field(self, table: int, slot: int) -> int | None:
        vtable = table - self.number("i", table)
        is_listed = vtable >= 4 and slot < self.number("H", vtable) < _MAX_VTABLE
        return table + offset if is_listed and (offset := self.number("H", vtable + slot)) else None

    def items(self, field: int | None, width: int = 4) -> range:
        """The position of each item of a vector."""
        if field is None:
            return range(0)
        start = self.follow(field) + 4
        end = start + self.number("I", start - 4) * width
        if end > len(self._data):
            raise struct.error
        return range(start, end, width)

    def blob(self, field: int) -> bytes:
        span = self.items(field, 1)
        return self._data[span.start : span.stop]

    def strings(self, table: int, slot: int) -> tuple[str, ...]:
        found = self.items(self.field(table, slot))
        return tuple(self.blob(item).decode(errors="replace") for item in found)


def read_export(data: bytes) -> tuple[bytes, Export] | None:
    """The artifact in a serialized export, which is a flatbuffer with no identifier."""
    buffer = _Flatbuffer(data)
    try:
        root = buffer.follow(0)
        if root >= _MAX_ROOT or (field := buffer.field(root, _ARTIFACT)) is None:
            return None
    except struct.error:
        return None
    try:
        start = buffer.follow(field) + 4
        if not bytecode.MAGIC.startswith(data[start : start + len(bytecode.MAGIC)]):
            return None
        avals = buffer.items(buffer.field(root, _IN_AVALS))
        kept = [buffer.number("H", item) for item in buffer.items(buffer.field(root, _KEPT), 2)]
        shapes = tuple(buffer.strings(buffer.follow(avals[i]), _SHAPE) for i in kept)
        return buffer.blob(field), Export(buffer.strings(root, _PLATFORMS), shapes)
    except (struct.error, IndexError):
        raise ParseError("this serialized JAX export is truncated") from None
