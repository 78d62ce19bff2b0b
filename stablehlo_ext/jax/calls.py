"""`Call`: everything about a kernel's call in a jaxpr other than its operands."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Hashable, Sequence
from typing import Any

from stablehlo_ext import _bindings
from stablehlo_ext.declarations.call import DeclaredCall
from stablehlo_ext.declarations.kernel import Kernel
from stablehlo_ext.declarations.schema import Members, Schema, with_fields


@dataclasses.dataclass(frozen=True, eq=False)
class Call:
    """The one parameter of a kernel's primitive.

    It holds only what the caller passed. Computed fields are worked out again from the operands,
    so they stay right when `vmap` or sharding changes the shapes.
    """

    primitive: Any
    kernel: type[Kernel]
    platforms: tuple[str, ...] | None  # Where the real call is made. None means everywhere.
    kernels: tuple[type[DeclaredCall], ...]  # The calls that the decomposition may make.
    values: dict[str, Any]  # The attributes and sizes, by name.
    result_types: tuple[Any, ...] | None  # An aval or None for each result other than scratch.
    with_residuals: bool = False  # Only the jvp rule asks for them.

    @property
    def schema(self) -> Schema:
        """The kernel's fields."""
        return self.kernel._schema

    def operands(self, items: Sequence[Any]) -> Members[Any]:
        """Pairs one item for each operand with the operand's field."""
        return with_fields(items, self.schema.operands)

    def returned(self, outputs: Members[Any]) -> list[Any]:
        """Returns the items of `outputs` that the primitive gives for this call."""
        return [item for field, item in outputs if self.with_residuals or not field.residual]

    def and_residuals(self) -> Call:
        """Returns the same call, with the residuals among its results."""
        has_residuals = len(self.schema.returned) < len(self.schema.outputs)
        return dataclasses.replace(self, with_residuals=has_residuals)

    def with_result_shapes(self, shapes: Sequence[Sequence[Any] | None]) -> Call:
        """Returns the same call, with a new shape for each array that `result_types` gives."""
        if self.result_types is None:
            return self
        struct = _bindings.jax().ShapeDtypeStruct
        types = tuple(
            given if given is None or shape is None else struct(shape, given.dtype)
            for given, shape in zip(self.result_types, shapes, strict=True)
        )
        return dataclasses.replace(self, result_types=types)

    @functools.cached_property
    def _key(self) -> Hashable:
        attrs = [a.kind.fingerprint(self.values[a.name]) for a in self.schema.caller_attrs]
        sizes = [self.values[size.name] for size in self.schema.caller_sizes]
        return self.primitive, self.result_types, self.with_residuals, *attrs, *sizes

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Call) and self._key == other._key

    def __repr__(self) -> str:
        listed = [f"{name}={value}" for name, value in self.values.items()]
        return f"{self.schema.name}({', '.join(listed + ['with residuals'] * self.with_residuals)})"
