"""Reads the arguments that a caller describes or passes, and checks them against the signature."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import ir
from stablehlo_ext.attributes.casting import as_array
from stablehlo_ext.consumers.quantization import storage_type, stored
from stablehlo_ext.core import arguments
from stablehlo_ext.core.brackets import split_types
from stablehlo_ext.core.context import unknown_dialects_allowed
from stablehlo_ext.core.diagnostics import ParseError, as_value_error
from stablehlo_ext.core.escaping import printable
from stablehlo_ext.formats.nesting import MAX_NESTING, nesting_depth
from stablehlo_ext.ops.symbols import symbol_of
from stablehlo_ext.passes.entry_function import data_types
from stablehlo_ext.types.avals import as_type, is_token, leaf_types
from stablehlo_ext.types.dims import Bounded, compatible, dims_of, is_dynamic, tensor_type
from stablehlo_ext.types.dtypes import ELEMENT_TYPES
from stablehlo_ext.types.hlo_shapes import parse_shape

_DTYPE_NAME = re.compile(r"~?\b(\w+)(?=\[)")  # JAX marks a weak type with a tilde.
_INTEGERS = re.compile(r"[][\s,0-9-]*[0-9][][\s,]*")  # A value, such as `3` or `[2, 5]`.


def check_count(function: ir.Operation, count: int) -> None:
    """Raises unless `function` takes `count` arguments from its caller."""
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


def _hlo_name(dtype: re.Match[str]) -> str:
    """HLO's name for a dtype as JAX prints it: `float32` is `f32`, and `i32` is `s32`."""
    rows = (row for row in ELEMENT_TYPES[::-1] if dtype[1] in (row.dtype.name, row.mlir))
    return next((row.hlo for row in rows if row.hlo), dtype[1])


def _parse_type(text: str, context: ir.Context, name: str) -> ir.Type:
    """Parses a type in the syntax of HLO, JAX or MLIR. Errors call it `name`."""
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


def read_arg_types(function: ir.Operation, arg_types: Any) -> tuple[list[ir.Type], list[Any]]:
    """Reads the `arg_types` of `specialize`, and checks them against the signature of `function`.

    Returns the type of each argument, and its value, or None where only a type was given.
    """
    if isinstance(arg_types, str):
        arg_types = split_types(arg_types)
    elif hasattr(arg_types, "dtype"):
        wanted = "a sequence with one entry for each argument"
        raise arguments.wrong_type("arg_types", wanted, arg_types)
    given: list[Any] = []
    for i, entry in enumerate(arguments.sequence(arg_types, "arg_types")):
        if isinstance(entry, str) and _INTEGERS.fullmatch(entry):
            entry = json.loads(entry)
        if isinstance(entry, (int, list)) or _is_array(entry):
            given.append(entry)
        else:
            convert = _parse_type if isinstance(entry, str) else as_type
            leaves = leaf_types(convert(entry, function.context, f"argument {i}"))
            given += [leaf for leaf in leaves if not is_token(leaf)]
    check_count(function, len(given))
    types, values = [], []
    for i, (entry, declared) in enumerate(zip(given, data_types(function), strict=True)):
        if isinstance(entry, (int, list)):
            entry = as_input(entry, declared, i)
        types.append(as_type(entry, function.context, f"argument {i}"))
        values.append(None if isinstance(entry, ir.Type) else entry)
    return fitted_types(function, types), values


def _is_array(entry: object) -> bool:
    """Whether `entry` holds values, as an array does and an aval or a tracer does not."""
    is_tracer = type(entry).__name__.endswith("Tracer")
    return hasattr(entry, "__array__") and not isinstance(entry, type) and not is_tracer


def as_input(value: Any, declared: ir.Type, position: int) -> NDArray[Any]:
    """Converts an argument to an array. A list or a number gets the declared dtype."""
    dtype = None
    if not hasattr(value, "dtype") and isinstance(declared, ir.ShapedType):
        dtype = stored(declared).element_type
    return as_array(_bindings.physical(value), dtype, f"argument {position}")


def _with_element(type: ir.Type, element: ir.Type) -> ir.Type:
    return tensor_type(dims_of(type) or (), element)


def fitted_types(function: ir.Operation, given: Sequence[ir.Type]) -> list[ir.Type]:
    """Checks `given` against the signature of `function`, and returns the types to refine it to.

    A quantized argument may be given as its stored integers. A `?` takes the declared size, if that
    is static.
    """
    fitted = []
    for i, (found, declared) in enumerate(zip(given, data_types(function), strict=True)):
        is_quantized = storage_type(declared) and isinstance(found, ir.RankedTensorType)
        if is_quantized and ir.ShapedType(found).element_type == stored(declared).element_type:
            found = _with_element(found, ir.ShapedType(declared).element_type)
        if mismatch := _mismatch(found, declared):
            name = f"argument {i} of @{printable(symbol_of(function))}"
            raise ValueError(f"{name} {mismatch}: expected {declared}, got {found}")
        fitted.append(_with_declared_sizes(found, declared) if is_dynamic(found) else found)
    return fitted


def _with_declared_sizes(found: Any, declared: ir.Type) -> ir.Type:
    dims = list(dims_of(found) or ())
    for axis, size in enumerate(dims_of(declared) or ()):
        dims[axis] = size if isinstance(size, int) else dims[axis]
    return tensor_type(dims, found.element_type)


class OwnArguments:
    """Flattens the arguments of a JAX function, which are pytrees, into those of its module.

    It drops the leaves that JAX found unused. Arguments that are already those of the module pass
    unchanged, and with `allows_fewer` so does any other list that does not match the pytree.
    """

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
    """Why an argument of the type `found` cannot be passed, or None if it can."""
    if not isinstance(declared, (ir.RankedTensorType, ir.UnrankedTensorType)):
        return None if found == declared else "has the wrong type"
    if not isinstance(found, ir.RankedTensorType) or (is_dynamic(found) and found.encoding):
        return "must be a tensor with a static shape, or with ? for a size that stays dynamic"
    if found.element_type != declared.element_type:
        return "has the wrong dtype"
    dims = dims_of(declared)
    if dims is not None and len(dims) != found.rank:
        return "has the wrong rank"
    for axis, (size, wanted) in enumerate(zip(found.shape, dims or (), strict=False)):
        if size < 0:  # It stays dynamic.
            continue
        if not compatible([size], [wanted]):
            fault = "exceeds its bound" if isinstance(wanted, Bounded) else "has the wrong size"
            return f"{fault} in dimension {axis}"
        if size != wanted and size >= 2**31:
            return f"is too large in dimension {axis}, as StableHLO's run-time sizes have 32 bits"
    return None
