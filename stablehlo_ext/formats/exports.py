"""Reads JAX's `Exported` and `Lowered` objects, and the bytes of `Exported.serialize()`."""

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

# The vtable offsets of fields in JAX's flatbuffer: of its `Exported` table, and of an aval.
_IN_AVALS, _PLATFORMS, _ARTIFACT, _KEPT_INDICES = 10, 22, 30, 34
_UNIQUE_AVALS, _IN_AVAL_INDICES = 42, 48
_SHAPE = 6
# The flatbuffer has no identifier. Data that exceeds these limits is some other format.
_MAX_ROOT, _MAX_VTABLE = 4096, 512


class Exported(Protocol):
    """The part of `jax.export.Exported` that this library uses."""

    @property
    def mlir_module_serialized(self) -> bytes: ...


class Lowered(Protocol):
    """The part of `jax.stages.Lowered` that this library uses."""

    def compiler_ir(self, dialect: str | None = None) -> Any: ...


ModuleLike: TypeAlias = ir.Module | Exported | Lowered


def is_jax_program(candidate: object) -> bool:
    """Whether `candidate` is an `Exported` or a `Lowered`. Does not import JAX."""
    return hasattr(candidate, "mlir_module_serialized") or hasattr(candidate, "compiler_ir")


def read_jax_program(program: Any) -> tuple[bytes, Export | None]:
    """Returns the module as bytecode or an artifact, and the metadata of an `Exported`."""
    if hasattr(program, "compiler_ir"):
        return bytecode.to_bytecode(program.compiler_ir("stablehlo").operation), None
    if not hasattr(program, "in_avals"):
        return program.mlir_module_serialized, None
    shapes = [tuple(map(str, program.in_avals[i].shape)) for i in program.module_kept_var_idx]
    return program.mlir_module_serialized, Export(tuple(program.platforms), tuple(shapes))


def bind_constants(module: ir.Module, arrays: list[Any]) -> None:
    """Replaces the `jax.const` arguments of `main` with constants of `arrays`, in place."""
    main: Any = ir.SymbolTable(module.operation)["main"]
    block, arg_attrs = blocks(main)[0], list(main.attributes["arg_attrs"])
    positions = [i for i, attrs in enumerate(arg_attrs) if "jax.const" in attrs]
    with entered(module.context), main.location, ir.InsertionPoint.at_block_begin(block):
        for i, array in reversed(list(zip(positions, arrays, strict=True))):
            constant = stablehlo.constant(dense(np.asarray(_bindings.physical(array))))
            block.arguments[i].replace_all_uses_with(constant)
            block.erase_argument(i)
            del arg_attrs[i]
        signature = ir.FunctionType.get(block.arguments.types, main.type.results)
        main.attributes["function_type"] = ir.TypeAttr.get(signature)
        main.attributes["arg_attrs"] = ir.ArrayAttr.get(arg_attrs)


class _Flatbuffer:
    """A minimal flatbuffer reader. Positions are byte offsets; a bad one raises `struct.error`.

    `jax.export.deserialize` would need JAX, and the pytree types that the writer registered.
    """

    def __init__(self, data: bytes) -> None:
        self._data = data

    def integer(self, code: str, position: int) -> int:
        """Reads an integer whose type is the `struct` format character `code`."""
        if position < 0:
            raise struct.error
        number: int = struct.unpack_from(f"<{code}", self._data, position)[0]
        return number

    def follow(self, position: int) -> int:
        """Returns the position that the offset stored at `position` points to."""
        return position + self.integer("I", position)

    def field(self, table: int, slot: int) -> int | None:
        """Returns the position of a table's field, or None if the field is absent."""
        vtable = table - self.integer("i", table)
        is_listed = vtable >= 4 and slot < self.integer("H", vtable) < _MAX_VTABLE
        offset = self.integer("H", vtable + slot) if is_listed else 0
        return table + offset if offset else None

    def items(self, field: int | None, width: int = 4) -> range:
        """Returns the position of each item of a vector. An absent vector is empty."""
        if field is None:
            return range(0)
        start = self.follow(field) + 4
        end = start + self.integer("I", start - 4) * width
        if end > len(self._data):
            raise struct.error
        return range(start, end, width)

    def blob(self, field: int) -> bytes:
        """Reads a string, or a vector of bytes."""
        span = self.items(field, 1)
        return self._data[span.start : span.stop]

    def integers(self, code: str, table: int, slot: int) -> list[int]:
        """Reads a field that is a vector of integers."""
        items = self.items(self.field(table, slot), struct.calcsize(f"<{code}"))
        return [self.integer(code, item) for item in items]

    def strings(self, table: int, slot: int) -> tuple[str, ...]:
        """Reads a field that is a vector of strings."""
        items = self.items(self.field(table, slot))
        return tuple(self.blob(item).decode(errors="replace") for item in items)

    def tables(self, table: int, slot: int) -> list[int]:
        """Returns the position of each table in a field that is a vector of tables."""
        return [self.follow(item) for item in self.items(self.field(table, slot))]


def read_export(data: bytes) -> tuple[bytes, Export] | None:
    """Returns the artifact and the metadata of a serialized export, or None for other data."""
    buffer = _Flatbuffer(data)
    try:
        root = buffer.follow(0)
        if root >= _MAX_ROOT or (artifact := buffer.field(root, _ARTIFACT)) is None:
            return None
    except struct.error:
        return None
    try:
        start = buffer.follow(artifact) + 4
        if not bytecode.MAGIC.startswith(data[start : start + len(bytecode.MAGIC)]):
            return None
        avals = _input_avals(buffer, root)
        kept = buffer.integers("H", root, _KEPT_INDICES)
        shapes = tuple(buffer.strings(avals[i], _SHAPE) for i in kept)
        return buffer.blob(artifact), Export(buffer.strings(root, _PLATFORMS), shapes)
    except (struct.error, IndexError):
        raise ParseError("this serialized JAX export is truncated") from None


def _input_avals(buffer: _Flatbuffer, root: int) -> list[int]:
    """Newer exports store each distinct aval once, and an index into that list for each input."""
    if indices := buffer.integers("I", root, _IN_AVAL_INDICES):
        unique = buffer.tables(root, _UNIQUE_AVALS)
        return [unique[i] for i in indices]
    return buffer.tables(root, _IN_AVALS)
