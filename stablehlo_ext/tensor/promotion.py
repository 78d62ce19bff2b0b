"""Which dtype an operation on `Tensor`s has. Nothing here emits an op."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np

from stablehlo_ext._bindings import ir
from stablehlo_ext.types.dtypes import dtype_to_ir_type, element_info

DType: TypeAlias = np.dtype[Any]

_KIND_ORDER = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}


def result_dtype(strong: Sequence[DType], weak_kinds: Iterable[str]) -> DType:
    """The common dtype of operands, as in NumPy 2, except that the default integer is int32.

    A weakly typed operand, such as a Python number, counts only by its kind.
    """
    dtype = functools.reduce(_common_dtype, strong) if strong else np.dtype(np.bool_)
    kind = element_info(dtype).kind
    highest = max([kind, *weak_kinds], key=_KIND_ORDER.__getitem__)
    if highest == kind:
        return dtype
    if kind == "f":
        return complex_dtype(dtype)
    return np.dtype({"f": np.float64, "c": np.complex128}.get(highest, np.int32))


def _common_dtype(a: DType, b: DType) -> DType:
    try:
        return np.promote_types(a, b)
    except TypeError:
        raise TypeError(f"{a} and {b} have no common dtype: convert one with astype()") from None


def real_dtype(dtype: DType) -> DType:
    """The dtype of a complex dtype's parts. Any other dtype is returned as it is."""
    info = element_info(dtype)
    if info.kind != "c":
        return info.dtype
    return element_info(ir.ComplexType(dtype_to_ir_type(dtype)).element_type).dtype


def complex_dtype(dtype: DType) -> DType:
    """complex128 for a dtype of double precision, and otherwise complex64."""
    return np.dtype(np.complex128 if real_dtype(dtype) == np.float64 else np.complex64)


def accumulator_dtype(dtype: DType) -> DType:
    """The dtype in which a sum or a product is computed, which has at least 32 bits."""
    info = element_info(dtype)
    if info.bits >= 32:
        return dtype
    return np.dtype({"f": np.float32, "u": np.uint32}.get(info.kind, np.int32))


def dtype_limits(dtype: DType) -> tuple[Any, Any]:
    """The least and the greatest value of a dtype, which are infinite if it has infinities."""
    kind = element_info(dtype).kind
    if kind == "c":
        raise TypeError("complex numbers have no order")
    if kind == "b":
        return False, True
    if kind == "f" and np.isinf(np.array(np.inf).astype(dtype)):
        return -np.inf, np.inf
    info: Any = ml_dtypes.finfo if kind == "f" else ml_dtypes.iinfo
    return info(dtype).min, info(dtype).max
