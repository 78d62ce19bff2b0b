"""The argument types that a caller gives, held to those of the entry function."""

from __future__ import annotations

import re
from typing import Any

from stablehlo_ext._bindings import ir
from stablehlo_ext.core import arguments
from stablehlo_ext.core.diagnostics import ParseError, as_value_error
from stablehlo_ext.formats.nesting import MAX_NESTING, nesting_depth
from stablehlo_ext.ops.symbols import symbol_of
from stablehlo_ext.rewrites.entry import data_types
from stablehlo_ext.types.avals import as_type, is_token
from stablehlo_ext.types.dims import Bounded, compatible, dims_of
from stablehlo_ext.types.hlo_shapes import parse_shape


def check_count(function: ir.Operation, count: int) -> None:
    declared = data_types(function)
    if count != len(declared):
        raise ValueError(
            f"@{symbol_of(function)}({', '.join(map(str, declared))}) takes {len(declared)} "
            f"arguments, got {count}. JAX drops unused arguments from an export: "
            "`Exported.module_kept_var_idx` lists those that remain"
        )


def split_types(text: str) -> list[str]:
    """The entries of a comma-separated list of types, in MLIR's spelling or HLO's."""
    entries, depth, start = [], 0, 0
    for token in re.finditer(r'"(?:[^"\\]|\\.)*"|/\*.*?\*/|->|<=|[][(){}<>,]', text):
        depth += (token[0] in "([{<") - (token[0] in ")]}>")
        if token[0] == "," and depth == 0:
            entries.append(text[start : token.start()].strip())
            start = token.end()
    last = text[start:].strip()
    return [*entries, last] if last else entries


def _parse_type(text: str, context: ir.Context, name: str) -> ir.Type:
    if not re.match(r"\s*(\w+\s*<|!)", text):
        try:
            # JAX prints i32[3] and bool[3], for HLO's s32[3] and pred[3].
            spelled = re.sub(r"\bi(?=[0-9]+\[)", "s", text.replace("bool[", "pred["))
            return as_type(parse_shape(spelled), context, name)
        except ParseError as error:
            raise ParseError(f"{name}: {error}; write f32[2,3] or tensor<2x3xf32>") from None
    data = arguments.text_bytes(text, name)
    if nesting_depth(data) > MAX_NESTING or not text.isascii():
        raise ParseError(f"{name}: cannot read the type {text[:80]!r}")
    with as_value_error(f"{name}: cannot read the type {text[:200]!r}"):
        return ir.Type.parse(text, context)


def static_types(function: ir.Operation, arg_types: Any) -> list[ir.Type]:
    """The caller's argument types, once they are known to fit the function's."""
    if isinstance(arg_types, str):
        arg_types = split_types(arg_types)
    elif hasattr(arg_types, "dtype"):
        raise arguments.wrong_type("arg_types", "a sequence with one entry an argument", arg_types)
    given = []
    for i, entry in enumerate(arguments.sequence(arg_types, "arg_types")):
        convert = _parse_type if isinstance(entry, str) else as_type
        given.append(convert(entry, function.context, f"argument {i}"))
    given = [type for type in given if not is_token(type)]
    check_count(function, len(given))
    for i, (found, declared) in enumerate(zip(given, data_types(function), strict=True)):
        if fault := _mismatch(found, declared):
            name = f"argument {i} of @{symbol_of(function)}"
            raise ValueError(f"{name} {fault}: expected {declared}, got {found}")
    return given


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
