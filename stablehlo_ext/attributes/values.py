"""Python values as attributes and back, for typed configs and extra attributes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from stablehlo_ext._bindings import ir
from stablehlo_ext.attributes.literals import make_dense, named_attribute, to_numpy
from stablehlo_ext.core import arguments
from stablehlo_ext.core.context import require_context
from stablehlo_ext.types.dims import tensor_type
from stablehlo_ext.types.dtypes import element_info

_MAX_DEPTH = 100


def to_attribute(value: Any, context: ir.Context, name: str, depth: int = 0) -> ir.Attribute:
    """An int is `i64` and a float `f64`; NumPy's scalars and arrays keep their dtype."""
    if depth > _MAX_DEPTH:
        raise ValueError(f"{name[:80]}... nests more than {_MAX_DEPTH} deep, or holds itself")
    if isinstance(value, (ir.Attribute, ir.Type)):
        require_context(value, context, name)
        return value if isinstance(value, ir.Attribute) else ir.TypeAttr.get(value, context)
    if isinstance(value, (bool, np.bool_)):
        return ir.BoolAttr.get(bool(value), context)
    if isinstance(value, (str, bytes, bytearray)):
        return ir.StringAttr.get(arguments.text_bytes(value, name), context)
    if isinstance(value, Mapping):
        return ir.DictAttr.get(to_attributes(value, context, name, depth + 1), context)
    if isinstance(value, (list, tuple, range)):
        items = [to_attribute(v, context, f"{name}[{i}]", depth + 1) for i, v in enumerate(value)]
        return ir.ArrayAttr.get(items, context)
    if isinstance(value, int):
        i64 = ir.IntegerType.get_signless(64, context)
        return ir.IntegerAttr.get(i64, arguments.integer(value, name))
    if isinstance(value, (float, np.generic)) and not np.iscomplexobj(value):
        # By way of a literal, because `IntegerAttr.get` and `FloatAttr.get` are not exact.
        return make_dense(value, None, context, name).get_splat_value()
    if isinstance(value, complex) or hasattr(value, "dtype"):
        # Dense elements, not `array<...>`, which a portable artifact cannot hold.
        return make_dense(value, None, context, name)
    wanted = "an attribute, a number, text, an array, a list or a mapping"
    raise arguments.wrong_type(name, wanted, value)


def to_attributes(
    mapping: object, context: ir.Context, name: str, depth: int = 0
) -> dict[str, ir.Attribute]:
    if isinstance(mapping, ir.DictAttr):
        mapping = {key: named_attribute(mapping, key) for key in dictionary_keys(mapping)}
    if not isinstance(mapping, Mapping):
        raise arguments.wrong_type(name, "a mapping", mapping)
    return {
        arguments.symbol_name(key, f"a key of {name}"): to_attribute(
            value, context, f"{name}[{key!r}]", depth
        )
        for key, value in mapping.items()
    }


def dictionary_keys(dictionary: ir.DictAttr) -> list[str]:
    return [dictionary[i].name for i in range(len(dictionary))]


def from_attribute(attr: ir.Attribute) -> Any:
    """The inverse of `to_attribute`. What has no Python form stays an attribute."""
    try:
        if isinstance(attr, ir.BoolAttr):
            return attr.value
        if isinstance(attr, ir.StringAttr):
            try:
                return attr.value_bytes.decode()
            except UnicodeDecodeError:
                return attr.value_bytes
        if isinstance(attr, ir.DictAttr):
            return {k: from_attribute(named_attribute(attr, k)) for k in dictionary_keys(attr)}
        if isinstance(attr, ir.ArrayAttr):
            return [from_attribute(item) for item in attr]
        if isinstance(attr, (ir.IntegerAttr, ir.FloatAttr)):
            if str(attr.type) in ("i64", "f64"):
                return attr.value
            if element_info(attr.type).mlir == str(attr.type):
                # By way of a literal, because `.value` is signed in jaxlib 0.8.
                scalar = tensor_type([], attr.type)
                return to_numpy(ir.DenseElementsAttr.get_splat(scalar, attr))[()]
        if isinstance(attr, ir.DenseElementsAttr):
            element = ir.ShapedType(attr.type).element_type
            if element_info(element).mlir == str(element):
                return to_numpy(attr)
    except TypeError:  # A type that NumPy lacks, or an array that holds a complex literal.
        pass
    return attr
