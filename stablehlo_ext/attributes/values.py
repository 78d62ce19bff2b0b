"""Converting Python values and HLO layouts to attributes, and attributes to Python values."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from stablehlo_ext._bindings import attribute_names, ir
from stablehlo_ext.attributes.literals import make_dense, named_attribute, to_numpy
from stablehlo_ext.core import arguments
from stablehlo_ext.core.context import require_context, resolve_context
from stablehlo_ext.types.dims import tensor_type
from stablehlo_ext.types.dtypes import element_info
from stablehlo_ext.types.hlo_shapes import ArrayShape, Layout, TupleShape, as_layout, as_shape

TYPED_CONFIG = "mhlo.backend_config"
_CONFIGS = ("mhlo.attributes", "composite_attributes", TYPED_CONFIG, "backend_config")
_MAX_DEPTH = 100
_MAX_SPLAT_SIZE = 1 << 27  # A splat takes a few bytes in the IR, whatever its shape.


def to_attribute(
    value: Any, context: ir.Context, name: str, arrays: bool, depth: int
) -> ir.Attribute:
    """Converts a Python or NumPy value to an attribute.

    An int is `i64` and a float is `f64`, and NumPy's scalars and arrays keep their dtype. With
    `arrays`, a list of numbers becomes dense elements too.
    """
    if depth > _MAX_DEPTH:
        raise ValueError(f"{name[:80]}... nests more than {_MAX_DEPTH} deep, or contains itself")
    if isinstance(value, (ir.Attribute, ir.Type)):
        require_context(value, context, name)
        return value if isinstance(value, ir.Attribute) else ir.TypeAttr.get(value, context)
    if isinstance(value, (bool, np.bool_)):
        return ir.BoolAttr.get(bool(value), context)
    if isinstance(value, (str, bytes, bytearray)):
        return ir.StringAttr.get(arguments.text_bytes(value, name), context)
    if isinstance(value, Mapping):
        return ir.DictAttr.get(to_attributes(value, context, name, arrays, depth + 1), context)
    if isinstance(value, (list, tuple, range)):
        is_number = [
            isinstance(v, (int, float, np.number)) and not isinstance(v, bool) for v in value
        ]
        if arrays and value and all(is_number):  # XLA's FFI cannot decode `[1, 2]`.
            return make_dense(list(value), None, context, name)
        items = [
            to_attribute(v, context, f"{name}[{i}]", arrays, depth + 1) for i, v in enumerate(value)
        ]
        return ir.ArrayAttr.get(items, context)
    if isinstance(value, int):
        i64 = ir.IntegerType.get_signless(64, context)
        return ir.IntegerAttr.get(i64, arguments.integer(value, name))
    if isinstance(value, (float, np.generic)) and not np.iscomplexobj(value):
        # This goes through a literal, because `IntegerAttr.get` and `FloatAttr.get` are not exact.
        return make_dense(value, None, context, name).get_splat_value()
    if isinstance(value, complex) or hasattr(value, "dtype"):
        # A portable artifact can hold dense elements, but not an `array<...>`.
        return make_dense(value, None, context, name)
    wanted = "an attribute, a number, text, an array, a list or a mapping"
    raise arguments.wrong_type(name, wanted, value)


def to_attributes(
    mapping: object, context: ir.Context, name: str, arrays: bool = False, depth: int = 0
) -> dict[str, ir.Attribute]:
    """Converts each value of a mapping with `to_attribute`."""
    if isinstance(mapping, ir.DictAttr):
        mapping = attributes_of(mapping)
    if not isinstance(mapping, Mapping):
        raise arguments.wrong_type(name, "a mapping", mapping)
    return {
        arguments.symbol_name(key, f"a key of {name}"): to_attribute(
            value, context, f"{name}[{key!r}]", arrays, depth
        )
        for key, value in mapping.items()
    }


def attributes_of(owner: ir.Operation | ir.DictAttr) -> dict[str, Any]:
    """Returns the attributes of an op or a dictionary, by name."""
    return {name: named_attribute(owner, name) for name in attribute_names(owner)}


def options_of(op: ir.Operation) -> dict[str, Any]:
    """Returns the entries of an op's typed config, from whichever attribute holds it."""
    found = (named_attribute(op, name) for name in _CONFIGS)
    configs = [attributes_of(config) for config in found if isinstance(config, ir.DictAttr)]
    return {name: entry for config in configs for name, entry in config.items()}


def from_attribute(attr: ir.Attribute) -> Any:
    """The inverse of `to_attribute`. A huge splat, or one with no Python form, is left as it is."""
    try:
        if isinstance(attr, ir.BoolAttr):
            return attr.value
        if isinstance(attr, ir.StringAttr):
            try:
                return attr.value_bytes.decode()
            except UnicodeDecodeError:
                return attr.value_bytes
        if isinstance(attr, ir.DictAttr):
            return {k: from_attribute(entry) for k, entry in attributes_of(attr).items()}
        if isinstance(attr, ir.ArrayAttr):
            return [from_attribute(item) for item in attr]
        if isinstance(attr, (ir.IntegerAttr, ir.FloatAttr)):
            if str(attr.type) in ("i64", "f64"):
                return attr.value
            if element_info(attr.type).mlir == str(attr.type):
                # This goes through a literal, because `.value` is signed in jaxlib 0.8.
                scalar = tensor_type([], attr.type)
                return to_numpy(ir.DenseElementsAttr.get_splat(scalar, attr))[()]
        if isinstance(attr, ir.DenseElementsAttr):
            tensor = ir.ShapedType(attr.type)
            is_huge = attr.is_splat and math.prod(tensor.shape) > _MAX_SPLAT_SIZE
            if element_info(tensor.element_type).mlir == str(tensor.element_type) and not is_huge:
                return to_numpy(attr)
    except TypeError:  # A type that NumPy lacks, or an array that holds a complex literal.
        pass
    return attr


def index_vector(values: Iterable[int], context: ir.Context) -> ir.DenseElementsAttr:
    """Returns a dense vector of `index` elements, the form of a layout attribute."""
    numbers: Any = np.array(values, np.int64)
    return ir.DenseElementsAttr.get(numbers, type=ir.IndexType.get(context), context=context)


def index_vectors(vectors: Iterable[Iterable[int]], context: ir.Context) -> ir.ArrayAttr:
    """Returns an array attribute with an `index_vector` for each of `vectors`."""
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
