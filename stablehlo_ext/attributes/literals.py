"""Converting dense literals to and from NumPy arrays, keeping every bit."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import Value, ir
from stablehlo_ext.attributes.casting import as_array
from stablehlo_ext.core import arguments
from stablehlo_ext.core.bytecode import raw_elements, raw_resource
from stablehlo_ext.core.context import entered, resolve_context
from stablehlo_ext.core.operations import as_value
from stablehlo_ext.types.dims import tensor_type
from stablehlo_ext.types.dtypes import as_element_type, element_info

_CONSTANT_OPS = frozenset(f"{d}.constant" for d in ("stablehlo", "arith", "chlo", "mhlo"))
# Sizes and indices are short lists. Anything longer is data, and is not worth copying.
MAX_SIZES = 4096
_DENSE_ARRAYS: dict[type, type] = {
    ir.DenseBoolArrayAttr: np.bool_,
    ir.DenseI8ArrayAttr: np.int8,
    ir.DenseI16ArrayAttr: np.int16,
    ir.DenseI32ArrayAttr: np.int32,
    ir.DenseI64ArrayAttr: np.int64,
    ir.DenseF32ArrayAttr: np.float32,
    ir.DenseF64ArrayAttr: np.float64,
}


def dense(value: Any, dtype: Any = None) -> ir.DenseElementsAttr:
    """A literal with the elements of an array, a nested list or a number.

    `dtype` is a dtype or an element type. Converting to it may round to the nearest float; any
    other loss is a ValueError.
    """
    return make_dense(value, dtype, resolve_context(dtype))


def make_dense(
    value: Any, dtype: Any, context: ir.Context, name: str = "value"
) -> ir.DenseElementsAttr:
    """`dense` in a given context. `name` is the argument that errors name."""
    array = as_array(value, dtype, name)
    element = as_element_type(array.dtype if dtype is None else dtype, context)
    tensor = tensor_type(array.shape, element)
    if array.size > 1 and not any(array.strides):
        array = array[(slice(1),) * array.ndim]  # A broadcast scalar need not be written out.
    bits = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    width = element_info(array.dtype).bits
    if array.dtype == np.bool_:
        bits = (bits != 0).view(np.uint8)
    elif width < 8:
        bits = bits & np.uint8((1 << width) - 1)  # MLIR compares the unused bits too.
    return _bindings.dense_from_bits(bits, tensor)


def dense_ints(values: Iterable[int], shape: Iterable[int] | None = None) -> ir.DenseElementsAttr:
    """An `i64` literal: a vector of `values`, or the same reshaped to `shape`."""
    items = values if hasattr(values, "dtype") else arguments.sequence(values, "values")
    array = as_array(items, np.int64, "values")
    if shape is not None:
        sizes = arguments.integers(shape, "shape", minimum=0)
        if math.prod(sizes) != array.size:
            raise ValueError(f"shape {sizes} holds {math.prod(sizes)} values, got {array.size}")
        array = array.reshape(sizes)
    return dense(array)


def to_numpy(attr: ir.Attribute | Value | ir.Operation | ir.OpView) -> NDArray[Any]:
    """A new array with the elements of a literal, a resource, an `array<...>` or a constant op."""
    if not isinstance(attr, ir.Attribute):
        if not isinstance(attr, (ir.Value, ir.Operation, ir.OpView)):
            raise arguments.wrong_type("attr", "a dense attribute or a constant", attr)
        op = _constant_op(as_value(attr, "attr"))
        if op is None:
            raise ValueError("attr is a value, but not that of a constant op")
        attr = named_attribute(op, "value")
    if type(attr) is ir.Attribute:
        attr = _downcast(attr)
    if type(attr) in _DENSE_ARRAYS:
        elements: Any = attr
        return np.array(list(elements), _DENSE_ARRAYS[type(attr)])
    if isinstance(attr, ir.DenseResourceElementsAttr):
        return _resource_elements(attr)
    if not isinstance(attr, ir.DenseElementsAttr):
        raise TypeError(f"attr must be a dense attribute, got {str(attr)[:80]}")
    tensor = ir.ShapedType(attr.type)
    row = element_info(tensor.element_type, "attr")
    if row.dtype.isbuiltin == 1 and row.kind in "iuf" and str(tensor.element_type) == row.mlir:
        return np.array(attr, row.dtype).reshape(tensor.shape)
    # The buffer protocol aborts on the other types, or returns objects.
    array = stored_elements(attr)
    if array.size == math.prod(tensor.shape):
        return array.reshape(tensor.shape).copy()
    return np.broadcast_to(array[:1].reshape(()), tensor.shape).copy()


def stored_elements(attr: ir.DenseElementsAttr) -> NDArray[Any]:
    """The elements of a literal as a read-only vector, in which a splat has only one."""
    tensor = ir.ShapedType(attr.type)
    row = element_info(tensor.element_type, "attr")
    data, count = np.frombuffer(raw_elements(attr), np.uint8), math.prod(tensor.shape)
    if row.bits == 1 and (attr.is_splat or len(data) < count):
        data = np.unpackbits(data, count=1 if attr.is_splat else count, bitorder="little")
    if row.bits < 8:
        data = data & np.uint8((1 << row.bits) - 1)
    return data.view(row.dtype)


def _resource_elements(resource: ir.DenseResourceElementsAttr) -> NDArray[Any]:
    tensor = ir.ShapedType(resource.type)
    row, data = element_info(tensor.element_type, "attr"), raw_resource(resource)
    if data is None:
        raise ValueError(f"the data of {resource} was elided, or is missing from its file")
    if len(data) != (wanted := math.prod(tensor.shape) * row.dtype.itemsize):
        raise ValueError(f"{resource} needs {wanted} bytes, and its blob has {len(data)}")
    bits = np.frombuffer(data, np.uint8)
    bits = bits & np.uint8((1 << row.bits) - 1) if row.bits < 8 else bits.copy()
    return bits.view(row.dtype).reshape(tensor.shape)


def _downcast(attr: ir.Attribute) -> Any:
    # `maybe_downcast` fails on a complex literal, and does not know every array class.
    for cls in (ir.DenseElementsAttr, ir.DenseResourceElementsAttr, *_DENSE_ARRAYS):
        with contextlib.suppress(ValueError):
            return cls(attr)
    return attr


def named_attribute(owner: ir.Operation | ir.DictAttr, name: str) -> Any:
    """Returns an attribute of an op or a dictionary, or None if it is absent.

    Unlike the bindings' own lookup, it can return a complex literal.
    """
    holder = owner if isinstance(owner, ir.DictAttr) else owner.attributes
    try:
        return holder[name] if name in holder else None  # noqa: SIM401  (a DictAttr has no get)
    except TypeError:
        entry = next(holder[i] for i in range(len(holder)) if holder[i].name == name)
    # `entry.attr` would crash, so its text is parsed as a real literal with one more dimension.
    text = repr(entry).removeprefix(f"NamedAttribute({name}=").removesuffix(")")
    body, _, type_text = text.rpartition(" : ")
    with entered(owner.context):
        tensor = ir.ShapedType(ir.Type.parse(type_text))
        part = ir.ComplexType(tensor.element_type).element_type
        is_splat = body.startswith("dense<(")
        parts_type = tensor_type([2] if is_splat else [*tensor.shape, 2], part)
        parts = ir.Attribute.parse(f"{body.replace('(', '[').replace(')', ']')} : {parts_type}")
        return _bindings.dense_from_bits(to_numpy(parts).reshape(-1).view(np.uint8), tensor)


def _constant_op(value: Value) -> ir.Operation | None:
    op = _bindings.defining_op(value)
    return op if op is not None and op.name in _CONSTANT_OPS else None


def small_integers(attr: ir.Attribute) -> list[int] | None:
    """Returns the elements of an integer literal in a flat list, or None if it is a long one."""
    if not isinstance(attr, ir.DenseIntElementsAttr) or len(attr) > MAX_SIZES:
        return None
    with contextlib.suppress(TypeError):  # The bindings index only widths of 1 and 8 to 64.
        return [attr[i] for i in range(len(attr))]
    with contextlib.suppress(TypeError):  # A width that NumPy lacks too.
        return list(to_numpy(attr).reshape(-1).tolist())
    return None


def constant_integers(value: Value) -> list[int] | None:
    """The elements of `value`, in a flat list, if it is a short integer constant."""
    op = _constant_op(value if isinstance(value, ir.Value) else as_value(value, "value"))
    try:
        return None if op is None else small_integers(op.attributes["value"])
    except (KeyError, TypeError):  # Malformed, or complex.
        return None


def constant_size(value: Value) -> int | None:
    """Returns the number in an integer constant with one element, and otherwise None."""
    numbers = constant_integers(value)
    return numbers[0] if numbers and len(numbers) == 1 else None
