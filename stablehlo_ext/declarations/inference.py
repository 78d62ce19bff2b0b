"""What follows from a caller's arguments: the target, the config and the result types."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Mapping, Sequence
from typing import Any

from stablehlo_ext._bindings import Value, ir
from stablehlo_ext.core import arguments
from stablehlo_ext.core.context import resolve_location
from stablehlo_ext.core.diagnostics import Diagnostic, VerificationError
from stablehlo_ext.declarations.call import ON_TENSORS, DeclaredCall
from stablehlo_ext.declarations.computed import ComputedFields
from stablehlo_ext.declarations.fields import ValueField, kind_in_call
from stablehlo_ext.declarations.schema import Members, Schema, ValueFields
from stablehlo_ext.declarations.targets import select_target, targets_of
from stablehlo_ext.tensor.tensor import Tensor, shape_vector, sizes_of
from stablehlo_ext.types.avals import as_type
from stablehlo_ext.types.dims import dims_of, tensor_type
from stablehlo_ext.types.dtypes import ir_type_to_dtype

_Parameter = inspect.Parameter


def call_signature(schema: Schema) -> inspect.Signature:
    """Returns what a caller passes: the operands in order, and everything else by keyword."""
    parameters = [
        _Parameter(
            field.name,
            _Parameter.POSITIONAL_OR_KEYWORD,
            default=None if field.optional else _Parameter.empty,
        )
        for field in schema.operands
    ]
    for keyword in (*schema.caller_attrs, *schema.caller_sizes, *schema.callees):
        default = getattr(keyword, "default", None)
        default = _Parameter.empty if default is None else default
        parameters.append(_Parameter(keyword.name, _Parameter.KEYWORD_ONLY, default=default))
    return inspect.Signature(parameters)


def bind_arguments(
    schema: Schema,
    signature: inspect.Signature,
    operands: Sequence[Any],
    keywords: Mapping[str, Any],
) -> dict[str, Any]:
    """Returns a caller's arguments by field name, with groups as lists and attributes converted."""
    try:
        given = signature.bind(*operands, **keywords).arguments
    except TypeError as error:
        cause = _unexpected_keyword(schema, signature, keywords) or error
        raise TypeError(f"{schema.name}({', '.join(signature.parameters)}): {cause}") from None
    for i, field in enumerate(schema.operands):
        value = given.setdefault(field.name, None)
        if field.is_variadic:
            given[field.name] = arguments.sequence(value, field.name)
        elif value is None and (
            not field.optional or any(given.get(f.name) is not None for f in schema.operands[i:])
        ):
            raise TypeError(f"{field.name} must be given: only the last operands can be left out")
    if len({len(given[f.name]) for f in schema.operands if f.is_variadic}) > 1:
        raise ValueError(f"each group of operands of {schema.name} must have the same length")
    for attr in schema.caller_attrs:
        is_given = attr.name in given
        given[attr.name] = attr.convert(given[attr.name], attr.name) if is_given else attr.default
    return given


def _unexpected_keyword(
    schema: Schema, signature: inspect.Signature, keywords: Mapping[str, Any]
) -> str | None:
    """Explains the first unknown keyword. Python would report a missing argument first."""
    for name in keywords:
        if any(field.name == name for field in schema.computed):
            return f"{name} is computed by the declaration, so the caller cannot pass it"
        if name not in signature.parameters:
            if any(size.name == name for size in schema.sizes):
                return f"{name} is bound by an operand, so the caller cannot pass it"
            return f"got an unexpected keyword argument {name!r}"
    return None


@dataclasses.dataclass(frozen=True)
class InferredCall:
    """A call that is ready to be built. An ordered kernel's token is not among its results."""

    target: str
    values: dict[str, Any]  # Each attribute, and each size that is computed or passed.
    config: dict[str, Any]
    results: Members[ir.Type]
    dtypes: dict[str, Any]  # Of each Element that is bound to a type that NumPy has.


def infer_call(
    cls: type[DeclaredCall],
    operands: Members[ir.Type],
    passed: Mapping[str, Any],
    result_types: Any,
) -> InferredCall:
    """Checks the operand types against the patterns, and works out the rest of the call.

    `passed` holds the converted attributes and the sizes that the caller gave. It needs an ambient
    context, and creates no ops.
    """
    schema = cls._schema
    values = {attr.name: passed[attr.name] for attr in schema.caller_attrs}
    values |= {size.name: _static_part(passed[size.name]) for size in schema.caller_sizes}
    outputs = _given_result_types(schema, operands, result_types)
    known = operands + [(field, type) for field, type in outputs if type is not None]
    bindings = _bind_types(cls, known, values)

    def dtype_of(element: str) -> Any:
        if element not in bindings:
            raise ValueError(
                f"result_types must be given for {schema.name}: no operand has {element}"
            )
        return ir_type_to_dtype(bindings[element])

    for attr in schema.caller_attrs:
        if attr.element is not None:
            values[attr.name] = kind_in_call(attr, dtype_of).convert(values[attr.name], attr.name)
    if schema.computed:
        unranked = [name for field, _ in known if field.pattern for name in field.pattern.binds]
        values |= ComputedFields(cls, dict.fromkeys(unranked) | bindings | values).all()
        bindings = _bind_types(cls, known, values)
    by_name = {field.name: type for field, type in operands}
    results = [
        (field, _result_type(cls, field, by_name, bindings) if type is None else type)
        for field, type in (*outputs, *[(field, None) for field in schema.scratch])
    ]
    config = {a.name: kind_in_call(a, dtype_of).encode(values[a.name]) for a in schema.attrs}
    return InferredCall(_target(cls, bindings), values, config, results, _dtypes(schema, bindings))


def _static_part(size: Any) -> Any:
    if isinstance(size, tuple):
        return tuple(map(_static_part, size))
    return size if isinstance(size, int) else None


def _dtypes(schema: Schema, bindings: Mapping[str, Any]) -> dict[str, Any]:
    dtypes = {}
    for name in schema.elements.keys() & bindings.keys():
        try:
            dtypes[name] = ir_type_to_dtype(bindings[name])
        except TypeError:  # Such as a quantized type.
            continue
    return dtypes


def _bind_types(
    cls: type[DeclaredCall], types: Members[ir.Type], values: Mapping[str, Any]
) -> dict[str, Any]:
    schema = cls._schema
    bindings = schema.sizes_in(values)
    for attr in schema.integer_attrs:
        if attr.name in schema.stars and attr.name in values and attr.name not in bindings:
            raise arguments.wrong_type(attr.name, "a flat sequence of sizes", values[attr.name])
    if errors := schema.type_errors(types, bindings):
        raise invalid_call(cls, {schema.fields[name].label: errors[name] for name in errors})
    return bindings


def invalid_call(cls: type[DeclaredCall], causes: Mapping[str, str]) -> VerificationError:
    """Returns the error for a call that is rejected before it exists, with a cause by label."""
    target, location = next(iter(targets_of(cls))), resolve_location(None, ir.Context.current)
    diagnostics = [
        Diagnostic("error", label, f"{target} ({label}): {cause}", location)
        for label, cause in causes.items()
    ]
    return VerificationError(diagnostics=diagnostics)


def _target(cls: type[DeclaredCall], bindings: Mapping[str, Any]) -> str:
    element, targets = next(iter(cls._schema.elements), ""), targets_of(cls)
    if (target := select_target(targets, bindings.get(element))) is not None:
        return target
    dtypes = ", ".join(dict.fromkeys(row.mlir for rows in targets.values() for row in rows))
    cause = f"expects {element} to be one of {dtypes}, got {bindings.get(element)}"
    raise invalid_call(cls, {element: cause})


def output_fields(schema: Schema, operands: Members[Any], count: int | None) -> ValueFields:
    """Returns the field of each result other than scratch.

    A group of results is as long as the total `count` implies, or else as the operand groups.
    """
    groups, length = sum(field.is_variadic for field in schema.outputs), 0
    if groups and count is not None:
        length = max(count - len(schema.outputs) + groups, 0) // groups
    elif groups:
        group = next((field for field in schema.operands if field.is_variadic), None)
        if group is None:
            raise ValueError(f"result_types must say how many results {schema.name} has")
        length = sum(field is group for field, _ in operands)
    fields = [field for field in schema.outputs for _ in range(length if field.is_variadic else 1)]
    if count is not None and count != len(fields):
        raise ValueError(f"result_types must have {len(fields)} entries, got {count}")
    return fields


def _given_result_types(
    schema: Schema, operands: Members[ir.Type], result_types: Any
) -> Members[ir.Type | None]:
    if result_types is None:
        return [(field, None) for field in output_fields(schema, operands, None)]
    entries, context = arguments.sequence(result_types, "result_types"), ir.Context.current
    pairs = enumerate(zip(output_fields(schema, operands, len(entries)), entries, strict=True))
    return [
        (field, None if entry is None else as_type(entry, context, f"result_types[{i}]"))
        for i, (field, entry) in pairs
    ]


def _result_type(
    cls: type[DeclaredCall],
    field: ValueField[Any],
    operands: Mapping[str, ir.Type],
    bindings: Mapping[str, Any],
) -> ir.Type:
    if field.aliases is not None and field.aliases in operands:
        return operands[field.aliases]
    pattern = field.pattern
    element = None if pattern is None else pattern.element_type(bindings, ir.Context.current)
    known = bindings.keys() | {size.name for size in cls._schema.caller_sizes}
    if pattern is None or element is None or not known >= set(pattern.names):
        cause = f"the type of {field.name} does not follow from the operands"
        raise ValueError(f"result_types must be given for {cls.__name__}: {cause}")
    dims = pattern.dims(bindings) or ()
    if any(isinstance(size, int) and not 0 <= size <= arguments.INT64_MAX for size in dims):
        cause = f"expects {pattern.explained(bindings)} to be a shape, got {list(dims)}"
        raise invalid_call(cls, {field.label: cause})
    return tensor_type([size if isinstance(size, int) else None for size in dims], element)


def result_extents(
    schema: Schema, operands: Members[Value], results: Members[ir.Type], values: Mapping[str, Any]
) -> list[list[Any] | None]:
    """Emits the sizes of each result, as ints and 0-d Tensors, or None where one is left open."""
    shapes: Members[Any] = [(f, sizes_of(v)) for f, v in operands if dims_of(v.type) is not None]
    for field, type in results:
        if (dims := dims_of(type)) is not None:
            shapes.append((field, [size if isinstance(size, int) else None for size in dims]))
    inferred = schema.infer(shapes, values, ON_TENSORS)

    def extents_of(field: ValueField[Any], type: ir.Type) -> list[Any] | None:
        dims = dims_of(type) if isinstance(type, ir.ShapedType) else ()
        if dims is None:
            return None
        pairs = zip(dims, inferred.shape_of(field) or dims, strict=True)
        sizes = [size if isinstance(size, int) else implied for size, implied in pairs]
        return sizes if all(isinstance(size, int | Tensor) for size in sizes) else None

    return [extents_of(field, type) for field, type in results]


def infer_shape_operands(
    schema: Schema, operands: Members[Value], results: Members[ir.Type], values: Mapping[str, Any]
) -> list[Value | None]:
    """Emits a shape operand for each result, and one for the token of an ordered kernel.

    An entry is None if the declaration leaves one of that result's sizes open.
    """
    shapes = result_extents(schema, operands, results, values) + [[]] * schema.is_ordered
    return [None if sizes is None else shape_vector(sizes).value for sizes in shapes]
