"""The names that an export gives its sizes, and the types that values for them imply."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from stablehlo_ext._bindings import ir
from stablehlo_ext.attributes.literals import named_attribute
from stablehlo_ext.core import arguments
from stablehlo_ext.core.lifetime import remember
from stablehlo_ext.core.operations import CUSTOM_CALL, find_ops, key_of
from stablehlo_ext.core.text import printable
from stablehlo_ext.ops.symbols import symbol_of
from stablehlo_ext.rewrites.entry import data_types
from stablehlo_ext.rewrites.normalize import SHAPE_ASSERTION
from stablehlo_ext.transforms.arg_types import split_types
from stablehlo_ext.types.dims import dims_of, is_dynamic, tensor_type

_NAME = re.compile(r"\b[^\W\d]\w*\b(?!\s*\()")
_OPERATIONS: dict[Any, Callable[..., int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.USub: operator.neg,
    ast.Mult: operator.mul,
    ast.Pow: lambda base, power: base ** min(max(power, 0), 64),
    "floordiv": operator.floordiv,
    "mod": operator.mod,
    "max": max,
    "min": min,
    "non_negative": lambda size: max(size, 0),
}


def named_shapes(module: ir.Module, main: ir.Operation) -> dict[int, tuple[str, ...]]:
    """For the position of each dynamic argument, its sizes as JAX spells them, if that is known."""
    declared = data_types(main)
    dynamic = [i for i, type in enumerate(declared) if is_dynamic(type)]
    export = remember(module).origin.export
    if export and symbol_of(main) == "main" and len(export.shapes) == len(declared):
        shapes = [export.shapes[i] for i in dynamic]
    else:
        shapes = _from_assertions(main)
    found = dict(zip(dynamic, shapes, strict=False))
    fits = len(shapes) == len(dynamic) and all(_fits(found[i], declared[i]) for i in found)
    return found if fits else {}


def _from_assertions(main: ir.Operation) -> list[tuple[str, ...]]:
    """Saved as MLIR, an export names its sizes only in the message of its assertions."""
    for call in find_ops(main, {CUSTOM_CALL}):
        message = named_attribute(call, "error_message")
        if key_of(call) == SHAPE_ASSERTION and isinstance(message, ir.StringAttr):
            text = message.value_bytes.decode(errors="replace")
            listed = text.partition("specifications: ")[2].partition(". Obtained")[0]
            found = re.findall(r"\.shape = \((.*?)\)(?=,(?:kw)?args|$)", listed)
            return [tuple(split_types(sizes)) for sizes in found]
    return []


def _fits(shape: Sequence[str], type: ir.Type) -> bool:
    # A PRNG key has further sizes in the module.
    return (dims := dims_of(type)) is not None and all(
        isinstance(d, int) for d in dims[len(shape) :]
    )


def size_names(shapes: Iterable[Sequence[str]]) -> list[str]:
    return list(dict.fromkeys(n for shape in shapes for size in shape for n in _NAME.findall(size)))


def complete_types(module: ir.Module, main: ir.Operation, arg_types: Any, sizes: Any) -> list[Any]:
    """An entry for each argument. Where the caller gave none, `sizes` or its own type decides."""
    declared, shapes = data_types(main), named_shapes(module, main)
    given: Any = split_types(arg_types) if isinstance(arg_types, str) else arg_types
    given = [None] * len(declared) if given is None else arguments.sequence(given, "arg_types")
    dynamic = [i for i, type in enumerate(declared) if is_dynamic(type)]
    if len(given) == len(dynamic):
        given = [dict(zip(dynamic, given, strict=True)).get(i) for i in range(len(declared))]
    if len(given) != len(declared):
        return list(given)
    names, numbers = size_names(shapes.values()), _numbers(sizes)
    listed = f"the module's sizes are {', '.join(names)}" if names else "the module names no size"
    if unknown := [printable(name) for name in numbers if name not in names]:
        raise ValueError(f"sizes has {', '.join(unknown)}, but {listed}")
    needed = size_names(shape for i, shape in shapes.items() if given[i] is None)
    if missing := [name for name in needed if name not in numbers]:
        raise ValueError(f"sizes needs a value for {', '.join(missing)}: {listed}")
    for i in [i for i, entry in enumerate(given) if entry is None]:
        if i in dynamic and i not in shapes:
            raise ValueError(
                f"argument {i} is {declared[i]}, and needs an entry in arg_types: {listed}"
            )
        given[i] = _static(declared[i], shapes[i], numbers, i) if i in shapes else declared[i]
    return list(given)


def check_agreement(
    module: ir.Module, main: ir.Operation, types: Sequence[Any], sizes: Any
) -> None:
    numbers = _numbers(sizes)
    for i, shape in named_shapes(module, main).items():
        for spelled, size in zip(shape, types[i].shape, strict=False):
            if set(size_names([[spelled]])) <= set(numbers) and _value(spelled, numbers) != size:
                wanted = f"{printable(spelled)} = {_value(spelled, numbers)}"
                raise ValueError(f"argument {i} is {types[i]} in arg_types, but by sizes {wanted}")


def _numbers(sizes: Any) -> dict[str, int]:
    if sizes is not None and not isinstance(sizes, Mapping):
        raise arguments.wrong_type("sizes", "a mapping such as {'b': 3}", sizes)
    # A key may be one of JAX's symbols.
    return {
        str(name): arguments.integer(size, f"sizes[{str(name)!r}]", minimum=0)
        for name, size in (sizes or {}).items()
    }


def _static(type: Any, shape: Sequence[str], numbers: Mapping[str, int], position: int) -> ir.Type:
    dims = [_value(size, numbers) for size in shape]
    for spelled, size in zip(shape, dims, strict=True):
        if not 0 <= size <= arguments.INT64_MAX:
            raise ValueError(f"sizes: in argument {position}, {printable(spelled)} would be {size}")
    return tensor_type([*dims, *type.shape[len(dims) :]], type.element_type)


def _value(spelled: str, numbers: Mapping[str, int]) -> int:
    def value(node: ast.expr) -> int:
        match node:
            case ast.Constant(value=int(number)):
                return number
            case ast.UnaryOp(op=op, operand=operand):
                return _OPERATIONS[type(op)](value(operand))
            case ast.BinOp(left=left, op=op, right=right):
                return _OPERATIONS[type(op)](value(left), value(right))
            case ast.Call(func=ast.Name(id=name), args=parts):
                return _OPERATIONS[name](*map(value, parts))
        raise SyntaxError

    text = _NAME.sub(lambda name: str(numbers[name[0]]), spelled).replace("^", "**")
    try:
        return value(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, KeyError, TypeError, ZeroDivisionError, RecursionError):
        raise ValueError(f"sizes: cannot work out {printable(spelled)}, as {text}") from None
