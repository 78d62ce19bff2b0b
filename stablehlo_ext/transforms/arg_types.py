"""The arguments that a caller describes or passes, held to those of the entry function."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import ir
from stablehlo_ext.attributes.casting import as_array
from stablehlo_ext.core import arguments
from stablehlo_ext.core.context import unknown_dialects_allowed
from stablehlo_ext.core.diagnostics import ParseError, as_value_error
from stablehlo_ext.core.text import STRING, printable
from stablehlo_ext.engines.quantized import storage_type, stored
from stablehlo_ext.formats.nesting import MAX_NESTING, nesting_depth
from stablehlo_ext.ops.symbols import symbol_of
from stablehlo_ext.ops.tuples import leaf_types
from stablehlo_ext.rewrites.entry import data_types
from stablehlo_ext.types.avals import as_type, is_token
from stablehlo_ext.types.dims import Bounded, compatible, dims_of, tensor_type
from stablehlo_ext.types.dtypes import ELEMENT_TYPES
from stablehlo_ext.types.hlo_shapes import parse_shape

_DTYPE_NAME = re.compile(r"~?\b(\w+)(?=\[)")  # JAX marks a weak type with a tilde.


def check_count(function: ir.Operation, count: int) -> None:
    declared = data_types(function)
    if count != len(declared):
        hint = (
            ". JAX drops unused arguments from an export: "
            "`Exported.module_kept_var_idx` lists those that remain"
        )
        raise ValueError(
            f"@{printable(symbol_of(function))}({', '.join(map(str, declared))}) takes "
            f"{len(declared)} arguments, got {count}{hint * (count > len(declared))}"
        )


def split_types(text: str) -> list[str]:
    """The entries of a comma-separated list of types, in MLIR's spelling or HLO's."""
    entries, depth, start = [], 0, 0
    for token in re.finditer(STRING + r"|/\*.*?\*/|->|<=|[][(){}<>,]", text):
        depth += (token[0] in "([{<") - (token[0] in ")]}>")
        if token[0] == "," and depth == 0:
            entries.append(text[start : token.start()].strip())
            start = token.end()
    last = text[start:].strip()
    return [*entries, last] if last else entries


def _hlo_name(dtype: re.Match[str]) -> str:
    """JAX prints float32[3], i32[3] and bool[3], for HLO's f32[3], s32[3] and pred[3]."""
    rows = (row for row in ELEMENT_TYPES[::-1] if dtype[1] in (row.dtype.name, row.mlir))
    return next((row.hlo for row in rows if row.hlo), dtype[1])


def _parse_type(text: str, context: ir.Context, name: str) -> ir.Type:
    if not re.match(r"\s*(\w+\s*<|!)", text):
        try:
            return as_type(parse_shape(_DTYPE_NAME.sub(_hlo_name, text)), context, name)
        except ParseError as error:
            raise ParseError(f"{name}: {error}; write f32[2,3] or tensor<2x3xf32>") from None
    data = arguments.text_bytes(text, name)
    if nesting_depth(data) > MAX_NESTING or not text.isascii():
        raise ParseError(f"{name}: cannot read the type {text[:80]!r}")
    with (
        as_value_error(f"{name}: cannot read the type {text[:200]!r}"),
        unknown_dialects_allowed(context),
    ):
        return ir.Type.parse(text, context)


def static_types(function: ir.Operation, arg_types: Any) -> tuple[list[ir.Type], list[Any]]:
    """The caller's types, once they are known to fit the function's, and each value or None."""
    if isinstance(arg_types, str):
        arg_types = split_types(arg_types)
    elif hasattr(arg_types, "dtype"):
        raise arguments.wrong_type("arg_types", "a sequence with one entry an argument", arg_types)
    given: list[Any] = []
    for i, entry in enumerate(arguments.sequence(arg_types, "arg_types")):
        if isinstance(entry, str) and re.fullmatch(r"[][\s,0-9-]*[0-9][][\s,]*", entry):
            entry = json.loads(entry)
        if isinstance(entry, (int, list)) or _is_array(entry):
            given.append(entry)
        else:
            convert = _parse_type if isinstance(entry, str) else as_type
            leaves = leaf_types(convert(entry, function.context, f"argument {i}"))
            given += [leaf for leaf in leaves if not is_token(leaf)]
    check_count(function, len(given))
    values = [
        None
        if isinstance(entry, ir.Type)
        else entry
        if _is_array(entry)
        else as_input(entry, type, i)
        for i, (entry, type) in enumerate(zip(given, data_types(function), strict=True))
    ]
    types = [
        as_type(entry if value is None else value, function.context, f"argument {i}")
        for i, (entry, value) in enumerate(zip(given, values, strict=True))
    ]
    return fitted_types(function, types), values


def _is_array(entry: object) -> bool:
    """As opposed to an aval or a tracer, which has no values."""
    is_tracer = type(entry).__name__.endswith("Tracer")
    return hasattr(entry, "__array__") and not isinstance(entry, type) and not is_tracer


def as_input(value: Any, declared: ir.Type, position: int) -> NDArray[Any]:
    """An argument as an array. A list or a number gets the dtype that the function declares."""
    dtype = None
    if not hasattr(value, "dtype") and isinstance(declared, ir.ShapedType):
        dtype = stored(declared).element_type
    return as_array(_bindings.physical(value), dtype, f"argument {position}")


def _with_element(type: ir.Type, element: ir.Type) -> ir.Type:
    return tensor_type(dims_of(type) or (), element)


def fitted_types(function: ir.Operation, given: Sequence[ir.Type]) -> list[ir.Type]:
    fitted = []
    for i, (found, declared) in enumerate(zip(given, data_types(function), strict=True)):
        is_quantized = storage_type(declared) and isinstance(found, ir.RankedTensorType)
        if is_quantized and ir.ShapedType(found).element_type == stored(declared).element_type:
            found = _with_element(found, ir.ShapedType(declared).element_type)
        if fault := _mismatch(found, declared):
            name = f"argument {i} of @{printable(symbol_of(function))}"
            raise ValueError(f"{name} {fault}: expected {declared}, got {found}")
        fitted.append(found)
    return fitted


class OwnArguments:
    """From the arguments of a JAX function, which are pytrees, to those that its module takes."""

    def __init__(self, staged: Any, *, allows_fewer: bool = False) -> None:
        self._allows_fewer = allows_fewer
        self._tree, self._kept = staged.in_tree, _bindings.kept_arguments(staged)

    def __call__(self, given: Sequence[Any], /, **keywords: Any) -> Sequence[Any]:
        try:
            leaves = self._tree.flatten_up_to((tuple(given), keywords))
        except (ValueError, TypeError) as error:
            if not keywords and (len(given) == len(self._kept) or self._allows_fewer):
                return given
            if keywords or len(leaves := given) != self._tree.num_leaves:
                wanted = str(self._tree)[:500]
                raise ValueError(
                    f"the function's arguments are {wanted}: {str(error)[:500]}"
                ) from None
        return [leaves[i] for i in self._kept]


def _mismatch(found: ir.Type, declared: ir.Type) -> str | None:
    if not isinstance(declared, (ir.RankedTensorType, ir.UnrankedTensorType)):
        return None if found == declared else "has the wrong type"
    if not isinstance(found, ir.RankedTensorType) or not found.has_static_shape:
        return "must be a tensor with a static shape"
    if found.element_type != declared.element_type:
        return "has the wrong dtype"
    dims = dims_of(declared)
    if dims is not None and len(dims) != found.rank:
        return "has the wrong rank"
    for axis, (size, wanted) in enumerate(zip(found.shape, dims or (), strict=False)):
        if not compatible([size], [wanted]):
            fault = "exceeds its bound" if isinstance(wanted, Bounded) else "has the wrong size"
            return f"{fault} in dimension {axis}"
        if size != wanted and size >= 2**31:
            return f"is too large in dimension {axis}, as StableHLO's run-time sizes have 32 bits"
    return None
