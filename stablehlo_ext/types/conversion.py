"""Converting between HLO shapes and MLIR types."""

from __future__ import annotations

from typing import Any

from stablehlo_ext._bindings import ir
from stablehlo_ext.core import arguments
from stablehlo_ext.core.context import resolve_context
from stablehlo_ext.types.avals import as_type, is_token
from stablehlo_ext.types.dims import bounds_of, dims_of
from stablehlo_ext.types.dtypes import ir_type_to_dtype
from stablehlo_ext.types.hlo_shapes import (
    ArrayShape,
    Layout,
    Shape,
    TokenShape,
    TupleShape,
    as_shape,
)
from stablehlo_ext.types.shaped import TypeBuilder, strided_layout


def shape_to_type(shape: Any, *, memref: bool = False) -> ir.Type:
    """Converts an HLO shape to a type. A tensor drops the layout, and a memref has its strides."""
    shape, context = as_shape(shape), resolve_context()
    if not memref or isinstance(shape, TokenShape):
        return as_type(shape, context, "shape")
    if isinstance(shape, TupleShape):
        elements = [shape_to_type(element, memref=True) for element in shape.elements]
        return ir.TupleType.get_tuple(elements, context)
    sizes = [size for size in shape.dims if isinstance(size, int)]
    if len(sizes) != len(shape.dims):
        raise ValueError(f"shape: a memref cannot hold the dynamic shape {shape}")
    row_major = Layout.row_major(len(sizes))
    layout = shape.layout or row_major
    if layout.tiles:
        raise ValueError(f"shape: a memref cannot hold the tiled layout of {shape}")
    builder = TypeBuilder.memref(sizes, shape.dtype)
    if layout.minor_to_major != row_major.minor_to_major:
        builder = builder.with_layout(strided_layout(_strides(sizes, layout)))
    if layout.memory_space:
        space = ir.IntegerAttr.get(ir.IntegerType.get_signless(64, context), layout.memory_space)
        builder = builder.with_memory_space(space)
    return builder.build()


def _strides(sizes: list[int], layout: Layout) -> list[int]:
    strides, step = [0] * len(sizes), 1
    for dimension in layout.minor_to_major:
        strides[dimension] = step
        step *= max(sizes[dimension], 1)  # A stride of 0 would lose the order.
    return strides


def type_to_shape(type: Any) -> Shape:
    """Converts a ranked tensor, a dense memref, a tuple or a token type to an HLO shape.

    The shape of a tensor has no layout.
    """
    if not isinstance(type, ir.Type):
        type = as_type(type, resolve_context(), "type")
    if isinstance(type, ir.TupleType):
        return TupleShape([type_to_shape(type.get_type(i)) for i in range(type.num_types)])
    if is_token(type):
        return TokenShape()
    if isinstance(type, ir.MemRefType):
        return ArrayShape(ir_type_to_dtype(type.element_type), type.shape, _layout_of(type))
    if not isinstance(type, ir.RankedTensorType):
        raise ValueError(f"type must be a ranked tensor, a memref, a tuple or a token, got {type}")
    if type.encoding is not None and bounds_of(type.encoding) is None:
        raise ValueError(f"type: an HLO shape cannot hold the encoding of {type}")
    return ArrayShape(ir_type_to_dtype(type.element_type), dims_of(type) or ())


def _layout_of(memref: ir.MemRefType) -> Layout:
    if not memref.has_static_shape:
        raise ValueError(f"type: an HLO shape cannot hold the dynamic {memref}")
    space = 0
    if memref.memory_space is not None:
        space = arguments.instance(memref.memory_space, ir.IntegerAttr, "memory space").value
    rank, sizes = memref.rank, memref.shape
    if TypeBuilder.of(memref).layout is None:
        return Layout(reversed(range(rank)), memory_space=space)
    try:
        strides, offset = memref.get_strides_and_offset()
    except RuntimeError:
        raise ValueError(f"type: the layout of {memref} is not strided") from None
    # A dimension of size 1 shares its stride with the next slower one.
    order = sorted(range(rank), key=lambda d: (strides[d], sizes[d] > 1, -d))
    layout = Layout(order, memory_space=space)
    expected = _strides(sizes, layout)
    if offset or any(sizes[d] > 1 and strides[d] != expected[d] for d in range(rank)):
        raise ValueError(f"type: an HLO layout cannot hold the gaps or offset of {memref}")
    return layout
