"""HLO layouts as attributes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from stablehlo_ext._bindings import ir
from stablehlo_ext.attributes.literals import make_dense
from stablehlo_ext.core.context import resolve_context
from stablehlo_ext.types.hlo_shapes import ArrayShape, Layout, TupleShape, as_layout, as_shape


def index_vector(values: Iterable[int], context: ir.Context) -> ir.DenseElementsAttr:
    return make_dense(list(values), ir.IndexType.get(context), context)


def index_vectors(vectors: Iterable[Iterable[int]], context: ir.Context) -> ir.ArrayAttr:
    return ir.ArrayAttr.get([index_vector(vector, context) for vector in vectors], context)


def layout_attributes(
    shape: Any, layout: Layout | Iterable[int] | None = None
) -> tuple[ir.Attribute, ir.ArrayAttr]:
    """The minor-to-major order and the tiles of `layout`, or else of the shape's own.

    Both are empty where there is no layout. For a tuple, both are arrays with an entry for each
    element.
    """
    shape, context = as_shape(shape), resolve_context()
    if layout is not None and not isinstance(shape, ArrayShape):
        raise ValueError(f"layout applies only to an array, and the shape is {shape}")
    if isinstance(shape, TupleShape):
        pairs = list(map(layout_attributes, shape.elements))
        return (
            ir.ArrayAttr.get([order for order, _ in pairs], context),
            ir.ArrayAttr.get([tiles for _, tiles in pairs], context),
        )
    chosen = None
    if isinstance(shape, ArrayShape):
        chosen = shape.layout if layout is None else as_layout(layout, len(shape.dims), "layout")
    chosen = chosen or Layout(())
    return index_vector(chosen.minor_to_major, context), index_vectors(chosen.tiles, context)


def has_custom_layout(shape: Any) -> bool:
    """Whether any array in `shape`, scalars aside, has a layout other than the plain row-major."""
    shape = as_shape(shape)
    if isinstance(shape, TupleShape):
        return any(map(has_custom_layout, shape.elements))
    if not isinstance(shape, ArrayShape) or not shape.dims:
        return False
    return shape.layout not in (None, Layout.row_major(len(shape.dims)))
