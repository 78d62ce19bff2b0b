"""Dimension sizes, which are static, bounded or dynamic, and their compatibility."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence
from typing import TypeAlias

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import Value, ir, stablehlo
from stablehlo_ext.core import arguments
from stablehlo_ext.core.context import require_dialect
from stablehlo_ext.core.diagnostics import as_value_error

DYNAMIC = ir.ShapedType.get_dynamic_size()


class UnrankedError(ValueError):
    """An unranked tensor has no shape. A constraint that raises this error is undecided."""


@dataclasses.dataclass(frozen=True)
class Bounded:
    """A dynamic size that is at most `size`."""

    size: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "size", arguments.integer(self.size, "size", minimum=0))

    def __str__(self) -> str:
        return f"<={self.size}"


Dim: TypeAlias = int | Bounded | None
Dims: TypeAlias = tuple[Dim, ...]


def as_dim(size: object, name: str) -> Dim:
    """Checks a size argument. MLIR's dynamic-size marker and JAX's symbolic sizes become None."""
    if size is None or isinstance(size, Bounded):
        return size
    if hasattr(size, "dimension_as_value"):
        return None
    if arguments.integer(size, name) == DYNAMIC:
        return None
    try:
        return arguments.integer(size, name, minimum=0)
    except ValueError as error:
        raise ValueError(f"{error}; a dynamic size is None") from None


def as_dims(sizes: object, name: str) -> Dims:
    """Checks a shape argument with `as_dim`."""
    items = arguments.sequence(sizes, name)
    return tuple(as_dim(size, f"{name}[{i}]") for i, size in enumerate(items))


def bounds_of(encoding: ir.Attribute | None) -> list[int] | None:
    """Returns the bounds of a `#stablehlo.bounds` encoding, or None for any other encoding."""
    if encoding is None or not _bindings.HAS_STABLEHLO:
        return None
    try:
        return list(stablehlo.TypeExtensions(encoding).bounds)
    except ValueError:
        return None


def dims_of(type: ir.Type | None) -> Dims | None:
    """The sizes of a ranked tensor type, or None for any other type."""
    if not isinstance(type, ir.RankedTensorType):
        return None
    sizes = type.shape
    if DYNAMIC not in sizes:
        return tuple(sizes)
    bounds = bounds_of(type.encoding)
    if bounds is None or len(bounds) != len(sizes):
        return tuple([None if size == DYNAMIC else size for size in sizes])
    return tuple(
        size if size != DYNAMIC else Bounded(bound) if bound >= 0 else None
        for size, bound in zip(sizes, bounds, strict=True)
    )


def is_dynamic(type: ir.Type) -> bool:
    """Whether `type` is a shaped type that is unranked or has a dynamic size."""
    return isinstance(type, ir.ShapedType) and not type.has_static_shape


def mlir_sizes(dims: Iterable[Dim]) -> list[int]:
    """Returns the sizes as MLIR takes them, with its marker for each dynamic one."""
    return [size if isinstance(size, int) else DYNAMIC for size in dims]


def tensor_type(
    dims: Sequence[Dim], element_type: ir.Type, encoding: ir.Attribute | None = None
) -> ir.RankedTensorType:
    """Returns a ranked tensor type. It has a bounds encoding if a size is `Bounded`."""
    context = element_type.context
    if any(isinstance(size, Bounded) for size in dims):
        if encoding is not None:
            raise ValueError(f"a tensor cannot have both bounds and the encoding {encoding}")
        require_dialect(context)
        bounds = [size.size if isinstance(size, Bounded) else DYNAMIC for size in dims]
        encoding = stablehlo.TypeExtensions.get(bounds, context)
    with as_value_error("invalid tensor type"):
        location = ir.Location.unknown(context)
        return ir.RankedTensorType.get(mlir_sizes(dims), element_type, encoding, location)


def shape(value: Value) -> Dims:
    """The sizes of a ranked tensor value: each an int, a `Bounded`, or None where dynamic."""
    dims = dims_of(getattr(value, "type", None))
    if dims is None:
        raise UnrankedError(f"value must be ranked, got {_tensor_type_of(value)}")
    return dims


def element_type(value: Value) -> ir.Type:
    """The element type of a tensor value."""
    return _tensor_type_of(value).element_type


def _tensor_type_of(value: Value) -> ir.ShapedType:
    type = getattr(value, "type", None)
    if not isinstance(type, (ir.RankedTensorType, ir.UnrankedTensorType)):
        raise arguments.wrong_type("value", "a tensor value", type or value)
    return type


def upper_bound(size: Dim) -> int | None:
    """Returns the largest value that a size can have, or None if it is unbounded."""
    return size.size if isinstance(size, Bounded) else size


def at_most(size: Dim, limit: Dim) -> bool:
    """Whether `size <= limit` is possible at run time."""
    if limit is None or size is None or isinstance(size, Bounded):
        return True
    return size <= (limit.size if isinstance(limit, Bounded) else limit)


def common_shape(shapes: Iterable[Sequence[Dim] | None]) -> Dims | None:
    """Returns the most precise shape that fits all `shapes`, or None if none is ranked or fits."""
    known: Dims | None = None
    for dims in shapes:
        if dims is None:
            continue
        if known is None or known == dims:
            known = tuple(dims)
            continue
        if len(known) != len(dims):
            return None
        merged: list[Dim] = []
        for a, b in zip(known, dims, strict=True):
            if not (at_most(a, b) and at_most(b, a)):
                return None
            b_is_more_precise = a is None or isinstance(b, int) or not at_most(upper_bound(a), b)
            merged.append(b if b_is_more_precise else a)
        known = tuple(merged)
    return known


def compatible(*shapes: Sequence[Dim] | None) -> bool:
    """Whether all `shapes` can be equal at run time. None stands for an unranked shape."""
    if len(shapes) == 2 and shapes[0] == shapes[1]:
        return True
    return common_shape(shapes) is not None or all(dims is None for dims in shapes)


def with_element(value: Value, element: ir.Type) -> ir.Type:
    """Returns the type of the tensor `value` with another element type."""
    if isinstance(value.type, ir.UnrankedTensorType):
        return ir.UnrankedTensorType.get(element)
    return tensor_type(shape(value), element)
