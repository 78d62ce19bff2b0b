"""The table of element types, with each one's name in NumPy, MLIR and HLO."""

from __future__ import annotations

from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from stablehlo_ext._bindings import ir
from stablehlo_ext.core import arguments
from stablehlo_ext.core.context import require_context, resolve_context


class ElementType(NamedTuple):
    """A row of the table. `hlo` is None if HLO has no such type."""

    dtype: np.dtype[Any]
    mlir: str
    hlo: str | None
    kind: str  # NumPy's letter (b, i, u, f or c), where most ml_dtypes types report V.
    bits: int


_ROWS: list[tuple[Any, ...]] = [
    # MLIR's i1 is also the one-bit integer, as in JAX and XLA. It reads back as bool.
    ("int1", "i1", "s1", "i", 1),
    ("bool", "i1", "pred", "b", 1),
    *[(f"int{n}", f"i{n}", f"s{n}", "i", n) for n in (2, 4, 8, 16, 32, 64)],
    *[(f"uint{n}", f"ui{n}", f"u{n}", "u", n) for n in (1, 2, 4, 8, 16, 32, 64)],
    ("float4_e2m1fn", "f4E2M1FN", "f4e2m1fn", "f", 4),
    ("float6_e2m3fn", "f6E2M3FN", "f6e2m3fn", "f", 6),
    ("float6_e3m2fn", "f6E3M2FN", "f6e3m2fn", "f", 6),
    *[
        (f"float8_{name}", f"f8{name.upper()}", f"f8{name}", "f", 8)
        for name in "e3m4 e4m3 e4m3b11fnuz e4m3fn e4m3fnuz e5m2 e5m2fnuz e8m0fnu".split()
    ],
    ("float8_e5m3fnu", "f8E5M3FNU", None, "f", 8),
    ("bfloat16", "bf16", "bf16", "f", 16),
    *[(f"float{n}", f"f{n}", f"f{n}", "f", n) for n in (16, 32, 64)],
    ("bcomplex32", "complex<bf16>", None, "c", 32),
    ("complex32", "complex<f16>", None, "c", 32),
    ("complex64", "complex<f32>", "c64", "c", 64),
    ("complex128", "complex<f64>", "c128", "c", 128),
]
# An older ml_dtypes lacks some rows.
ELEMENT_TYPES = [
    ElementType(np.dtype(getattr(ml_dtypes, name, name)), *rest)
    for name, *rest in _ROWS
    if hasattr(ml_dtypes, name) or name in np.sctypeDict
]
_BY_DTYPE = {row.dtype: row for row in ELEMENT_TYPES}
_BY_MLIR = {row.mlir: row for row in ELEMENT_TYPES}
BY_HLO = {row.hlo: row for row in ELEMENT_TYPES}

_FLOAT0 = np.dtype([("float0", "V0")])  # JAX's tangent of an integer, which it lowers to i1.


def element_info(dtype: Any, name: str = "dtype") -> ElementType:
    """Returns the table's row for a dtype or an element type. `name` is used in errors."""
    if isinstance(dtype, ir.Type):
        text = str(dtype)
        row = _BY_MLIR.get("i64" if text == "index" else text.removeprefix("s"))
        if row is None:
            raise TypeError(f"{name}: no NumPy dtype matches {text}")
        return row
    try:
        if dtype is None:  # NumPy would read it as float64.
            raise TypeError
        parsed = np.dtype(dtype)
    except (TypeError, ValueError, SyntaxError):
        raise arguments.wrong_type(name, "a NumPy dtype", dtype) from None
    if not parsed.isnative:
        parsed = parsed.newbyteorder("=")
    row = _BY_DTYPE.get(np.dtype(np.bool_) if parsed == _FLOAT0 else parsed)
    if row is None:
        raise TypeError(f"{name}: no MLIR type matches the dtype {parsed}")
    return row


def as_element_type(dtype: Any, context: ir.Context, name: str = "dtype") -> ir.Type:
    """Converts a dtype or a type to an element type of `context`."""
    if isinstance(dtype, ir.Type):
        require_context(dtype, context, name)
        return dtype
    row = element_info(dtype, name)
    try:
        return ir.Type.parse(row.mlir, context)
    except ir.MLIRError:
        raise TypeError(f"{name}: this version of MLIR has no type for {row.dtype}") from None


def dtype_to_ir_type(dtype: Any) -> ir.Type:
    """The element type for a NumPy or ml_dtypes dtype. Signed integers become signless."""
    return as_element_type(dtype, resolve_context(dtype))


def ir_type_to_dtype(type: ir.Type) -> np.dtype[Any]:
    """The dtype for an element type. `index` is int64."""
    return element_info(arguments.instance(type, ir.Type, "type"), "type").dtype


def is_numpys_own(dtype: np.dtype[Any]) -> bool:
    """Whether `dtype` is built into NumPy. `dtype.isbuiltin` is lost when an array is pickled."""
    return dtype.type.__module__ == "numpy"
