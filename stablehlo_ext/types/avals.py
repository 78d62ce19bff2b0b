"""Converting abstract values (avals), which are objects with a shape and a dtype, to types."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from typing import Any

import numpy as np

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import ir, stablehlo
from stablehlo_ext.core import arguments
from stablehlo_ext.core.context import require_context, require_dialect, resolve_context
from stablehlo_ext.types.dims import Dim, Dims, as_dims, tensor_type
from stablehlo_ext.types.dtypes import as_element_type, element_info
from stablehlo_ext.types.hlo_shapes import ArrayShape, TokenShape, TupleShape


@dataclasses.dataclass(frozen=True, init=False)
class ShapedArray:
    """A shape and a dtype. A dynamic size is None, or `Bounded`."""

    shape: Dims
    dtype: np.dtype[Any]

    def __init__(self, shape: Iterable[Dim], dtype: Any) -> None:
        object.__setattr__(self, "shape", as_dims(shape, "shape"))
        object.__setattr__(self, "dtype", element_info(dtype).dtype)

    def __repr__(self) -> str:
        return f"ShapedArray({self.shape}, {self.dtype})"


def aval_to_ir_type(aval: Any) -> ir.Type:
    """Returns the type of an array, a `ShapedArray`, an HLO shape, a JAX aval or a type."""
    return as_type(aval, resolve_context(aval), "aval")


def is_token(type: ir.Type) -> bool:
    return not isinstance(type, (ir.ShapedType, ir.TupleType)) and str(type) == "!stablehlo.token"


def as_type(aval: Any, context: ir.Context, name: str) -> ir.Type:
    """Converts a type or an aval to a type of `context`."""
    if isinstance(aval, ir.Type):
        require_context(aval, context, name)
        return aval
    if isinstance(aval, TokenShape) or _is_jax_token(aval):
        require_dialect(context)
        token: ir.Type = stablehlo.TokenType.get(context)
        return token
    if isinstance(aval, TupleShape):
        elements = [as_type(element, context, name) for element in aval.elements]
        return ir.TupleType.get_tuple(elements, context)
    if isinstance(aval, ArrayShape):
        return tensor_type(aval.dims, as_element_type(aval.dtype, context, name))
    if isinstance(aval, type) or not (hasattr(aval, "shape") and hasattr(aval, "dtype")):
        raise arguments.wrong_type(name, "a type, or have a shape and a dtype", aval)
    dims, dtype = as_dims(aval.shape, f"{name}.shape"), aval.dtype
    if (physical := _bindings.physical_element(dtype)) is not None:
        dims, dtype = (*dims, *physical.shape), physical.dtype
    return tensor_type(dims, as_element_type(dtype, context, f"{name}.dtype"))


def as_types(avals: Any, context: ir.Context, name: str) -> list[ir.Type]:
    """Converts each item of a sequence with `as_type`."""
    if hasattr(avals, "dtype"):  # Iterating over one array would treat each row as an aval.
        raise arguments.wrong_type(name, "a sequence of types or avals", avals)
    items = arguments.sequence(avals, name)
    for i, item in enumerate(items):
        if not (isinstance(item, ir.Type) and item.context is context):
            items[i] = as_type(item, context, f"{name}[{i}]")
    return items


def _is_jax_token(aval: object) -> bool:
    cls = type(aval)
    return cls.__name__ in ("AbstractToken", "Token") and cls.__module__.startswith("jax")


def untuple(type: Any) -> list[ir.Type]:
    """Returns the elements of a tuple type, one level deep, or `[type]` for any other type."""
    resolved = as_type(type, resolve_context(type), "type")
    if not isinstance(resolved, ir.TupleType):
        return [resolved]
    return [resolved.get_type(i) for i in range(resolved.num_types)]


def leaf_types(type: ir.Type) -> list[ir.Type]:
    """Returns the leaves of a nested tuple type, depth first, or `[type]` for any other type."""
    leaves, pending = list[ir.Type](), [type]
    while pending:
        current = pending.pop()
        if isinstance(current, ir.TupleType):
            pending += reversed(untuple(current))
        else:
            leaves.append(current)
    return leaves
