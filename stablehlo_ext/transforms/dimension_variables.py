"""The dimension variables of a JAX export, and the argument types that their values imply.

JAX writes each dynamic size as a formula of the variables, such as `b` or `2*t - 1`.
"""

from __future__ import annotations

import ast
import dataclasses
import operator
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from stablehlo_ext._bindings import ir
from stablehlo_ext.attributes.literals import named_attribute
from stablehlo_ext.core import arguments
from stablehlo_ext.core.brackets import split_types
from stablehlo_ext.core.escaping import printable
from stablehlo_ext.core.lifetime import module_state
from stablehlo_ext.core.operations import CUSTOM_CALL, find_ops, key_of
from stablehlo_ext.declarations.formulas import evaluate_formula
from stablehlo_ext.ops.symbols import symbol_of
from stablehlo_ext.passes.entry_function import data_types
from stablehlo_ext.passes.shape_assertions import SHAPE_ASSERTION
from stablehlo_ext.types.dims import dims_of, is_dynamic, tensor_type

# The value of each dimension variable, or None for one that stays dynamic.
Sizes: TypeAlias = Mapping[str, int | None]
# For the position of each dynamic argument, the formula of each of its sizes.
NamedShapes: TypeAlias = Mapping[int, tuple[str, ...]]

_VARIABLE = re.compile(r"\b[^\W\d]\w*\b(?!\s*\()")
# The message of a shape assertion lists the dynamic arguments: `args[0].shape = (b, t),args[1]...`.
_LIST_IN_MESSAGE = re.compile(r"(?<=specifications: ).*?(?=\. Obtained|\Z)", re.DOTALL)
_SHAPE_IN_LIST = re.compile(r"((?:kw)?args.*?\.shape = )\((.*?)\)(?=,(?:kw)?args|$)")


def read_sizes(sizes: Any) -> Sizes:
    """Checks the `sizes` argument of `specialize`. Its keys may be JAX's symbolic dimensions."""
    if sizes is not None and not isinstance(sizes, Mapping):
        raise arguments.wrong_type("sizes", "a mapping such as {'b': 3}", sizes)
    values = {str(name): size for name, size in (sizes or {}).items()}
    return {
        name: None if size is None else arguments.integer(size, f"sizes[{name!r}]", minimum=0)
        for name, size in values.items()
    }


def named_shapes(module: ir.Module, main: ir.Operation) -> NamedShapes:
    """The formulas of the sizes of `main`'s dynamic arguments. It is empty if they are unknown."""
    declared = data_types(main)
    dynamic = [i for i, type in enumerate(declared) if is_dynamic(type)]
    export = module_state(module).origin.export
    if export and symbol_of(main) == "main" and len(export.shapes) == len(declared):
        shapes = [export.shapes[i] for i in dynamic]
    else:
        shapes = _shapes_in_assertions(main)
    found = dict(zip(dynamic, shapes, strict=False))
    fits = len(shapes) == len(dynamic) and all(_fits(found[i], declared[i]) for i in found)
    return found if fits else {}


def _assertion_messages(main: ir.Operation) -> Iterator[tuple[ir.Operation, str]]:
    for call in find_ops(main, {CUSTOM_CALL}):
        message = named_attribute(call, "error_message")
        if key_of(call) == SHAPE_ASSERTION and isinstance(message, ir.StringAttr):
            yield call, message.value_bytes.decode(errors="replace")


def _shapes_in_assertions(main: ir.Operation) -> list[tuple[str, ...]]:
    """Reads the formulas from an assertion's message, the only place where MLIR text has them."""
    _, message = next(_assertion_messages(main), (None, ""))
    listed = _LIST_IN_MESSAGE.search(message)
    entries = _SHAPE_IN_LIST.findall(listed[0]) if listed else []
    return [tuple(split_types(formulas)) for _, formulas in entries]


def _fits(shape: Sequence[str], type: ir.Type) -> bool:
    """Whether `shape` has a formula for each dynamic size. A PRNG key adds static dimensions."""
    dims = dims_of(type)
    return dims is not None and all(isinstance(size, int) for size in dims[len(shape) :])


def size_names(shapes: Iterable[Sequence[str]]) -> list[str]:
    """The dimension variables in `shapes`, in order of first use."""
    formulas = (formula for shape in shapes for formula in shape)
    return list(dict.fromkeys(name for formula in formulas for name in _VARIABLE.findall(formula)))


def complete_types(
    main: ir.Operation, shapes: NamedShapes, arg_types: Any, sizes: Sizes
) -> list[Any]:
    """Returns `arg_types` with an entry for every argument.

    A missing entry is the argument's declared type, with its dynamic sizes taken from `sizes`.
    """
    declared = data_types(main)
    given: Any = split_types(arg_types) if isinstance(arg_types, str) else arg_types
    given = [None] * len(declared) if given is None else arguments.sequence(given, "arg_types")
    dynamic = [i for i, type in enumerate(declared) if is_dynamic(type)]
    if len(given) == len(dynamic):
        by_position = dict(zip(dynamic, given, strict=True))
        given = [by_position.get(i) for i in range(len(declared))]
    if len(given) != len(declared):
        return list(given)  # `read_arg_types` reports the wrong count.
    names = size_names(shapes.values())
    hint = f"the module's sizes are {', '.join(names)}" if names else "the module names no size"
    if unknown := [printable(name) for name in sizes if name not in names]:
        raise ValueError(f"sizes has {', '.join(unknown)}, but {hint}")
    needed = size_names(shape for i, shape in shapes.items() if given[i] is None)
    if missing := [name for name in needed if name not in sizes]:
        hint += ". The value None leaves a size dynamic"
        raise ValueError(f"sizes needs a value for {', '.join(missing)}: {hint}")
    for i in [i for i, entry in enumerate(given) if entry is None]:
        if i in dynamic and i not in shapes:
            raise ValueError(
                f"argument {i} is {declared[i]}, and needs an entry in arg_types: {hint}"
            )
        given[i] = _implied_type(declared[i], shapes[i], sizes, i) if i in shapes else declared[i]
    return list(given)


def _implied_type(declared: Any, shape: Sequence[str], sizes: Sizes, position: int) -> ir.Type:
    dims = [_evaluate(formula, sizes) for formula in shape]
    for formula, size in zip(shape, dims, strict=True):
        if size is not None and not 0 <= size <= arguments.INT64_MAX:
            raise ValueError(f"sizes: in argument {position}, {printable(formula)} would be {size}")
    return tensor_type([*dims, *declared.shape[len(dims) :]], declared.element_type)


def apply_sizes(types: Sequence[Any], shapes: NamedShapes, sizes: Sizes) -> list[ir.Type]:
    """Returns `types` with each `?` that `sizes` determines filled in. Raises if they disagree."""
    merged = list(types)
    for i, shape in shapes.items():
        dims = list(dims_of(types[i]) or ())
        implied = dims_of(_implied_type(types[i], shape, sizes, i)) or ()
        for axis, (formula, size) in enumerate(zip(shape, implied, strict=False)):
            is_decided = size is not None or formula in sizes
            if is_decided and dims[axis] not in (None, size):
                wanted = f"{printable(formula)} = {size}"
                raise ValueError(f"argument {i} is {types[i]} in arg_types, but by sizes {wanted}")
            dims[axis] = dims[axis] if size is None else size
        merged[i] = types[i] if dims == list(dims_of(types[i]) or ()) else _reshaped(types[i], dims)
    _check_effect(merged, shapes, sizes)
    return merged


def _reshaped(type: Any, dims: Sequence[Any]) -> ir.Type:
    return tensor_type(dims, type.element_type)


def _check_effect(types: Sequence[ir.Type], shapes: NamedShapes, sizes: Sizes) -> None:
    """Raises if a variable has a value and no static dimension holds the module to that value."""
    static = [
        [formula]
        for i, shape in shapes.items()
        for formula, size in zip(shape, dims_of(types[i]) or (), strict=False)
        if size is not None
    ]
    for name, size in sizes.items():
        if size is not None and name not in size_names(static):
            raise ValueError(
                f"sizes: {name} cannot be fixed alone, because each dimension that depends on it "
                "also depends on a size that stays dynamic"
            )


def record_fixed_sizes(
    module: ir.Module, main: ir.Operation, shapes: NamedShapes, sizes: Sizes
) -> None:
    """Updates the formulas of a partly specialized module, so that it can be specialized again.

    `shapes` are the formulas from before. It changes the module's metadata and assertions in place.
    """
    dims = [dims_of(type) or () for type in data_types(main)]
    pairs = {i: list(zip(shape, dims[i], strict=False)) for i, shape in shapes.items()}
    fixed = {formula: size for i in pairs for formula, size in pairs[i] if isinstance(size, int)}
    known = {**sizes, **fixed}
    updated = {
        i: tuple(_substitute(f, known) if size is None else str(size) for f, size in pairs[i])
        for i in pairs
    }
    state = module_state(module)
    if (export := state.origin.export) and len(export.shapes) == len(dims):
        every = tuple(updated.get(i, shape) for i, shape in enumerate(export.shapes))
        export = dataclasses.replace(export, shapes=every)
        state.origin = dataclasses.replace(state.origin, export=export)

    def updated_list(listed: re.Match[str]) -> str:
        entries = zip(_SHAPE_IN_LIST.findall(listed[0]), updated.items(), strict=False)
        return ",".join(
            f"{label}({', '.join(shape)})" for (label, _), (i, shape) in entries if None in dims[i]
        )

    for call, message in _assertion_messages(main) if shapes else ():
        message = _LIST_IN_MESSAGE.sub(updated_list, message, count=1)
        call.attributes["error_message"] = ir.StringAttr.get(message)


def _substitute(formula: str, sizes: Sizes) -> str:
    """`formula`, with each variable that has a value replaced by that value."""
    values = {name: str(size) for name, size in sizes.items() if size is not None}
    return _VARIABLE.sub(lambda name: values.get(name[0], name[0]), formula)


def _evaluate(formula: str, sizes: Sizes) -> int | None:
    """The value of `formula`, or None if one of its variables has none."""
    text = _substitute(formula, sizes).replace("^", "**")
    if _VARIABLE.search(text):
        return None
    try:
        return operator.index(evaluate_formula(ast.parse(text.strip(), mode="eval").body, {}))
    except (SyntaxError, TypeError, ZeroDivisionError, RecursionError):
        raise ValueError(f"sizes: cannot work out {printable(formula)}, as {text}") from None
