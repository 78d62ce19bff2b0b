"""Replacing a declared call's results: by its decomposition, or by a call with shape operands."""

from __future__ import annotations

from typing import Any

from stablehlo_ext._bindings import Value, ir
from stablehlo_ext.core.diagnostics import DiagnosticError, error_at
from stablehlo_ext.core.escaping import printable
from stablehlo_ext.declarations.call import DeclaredCall, read_members, read_static_values
from stablehlo_ext.declarations.inference import infer_shape_operands, result_extents
from stablehlo_ext.declarations.schema import Members
from stablehlo_ext.ops.functions import returned_values
from stablehlo_ext.tensor.tensor import full
from stablehlo_ext.types.avals import is_token
from stablehlo_ext.types.dims import compatible, dims_of
from stablehlo_ext.types.dtypes import ir_type_to_dtype


def emit_decomposition(call: DeclaredCall) -> list[Value]:
    """Runs `decompose` on a valid call, checks what it returns, and gives a value for each result.

    A scratch result becomes zeros. An ordered kernel's token is passed through, unless `decompose`
    returns a token after its results.
    """
    op, schema = call.operation, call._schema

    def failure(label: str, cause: str) -> Exception:
        target = printable(call.call_target_name)
        return error_at(op, label, f"{target} ({label}): {schema.name}.decompose {cause}")

    try:
        values = returned_values(call.decompose(), op.context)
    except DiagnosticError:
        raise
    except Exception as error:
        raise failure("decompose", f"raised {type(error).__name__}: {error}") from error
    outputs = read_members(call, schema.outputs)
    tokens = call._without_shapes(op.operands)[-1:] if schema.is_ordered else []
    if tokens and len(values) == len(outputs) + 1 and is_token(values[-1].type):
        tokens = [values.pop()]
    if len(values) != len(outputs):
        names = ", ".join(field.name for field, _ in outputs)
        raise failure("arity", f"must return {len(outputs)} values ({names}), got {len(values)}")
    for (field, result), value in zip(outputs, values, strict=True):
        if value in list(op.results):
            cause = f"must compute {field.name}, and returns a result of the call"
            raise failure(field.label, cause)
        if not can_replace(value.type, result.type):
            cause = f"must return {result.type} for {field.name}, got {value.type}"
            raise failure(field.label, cause)
    return values + _zeros_for_scratch(call) + tokens


def emit_shape_operands(call: DeclaredCall) -> list[Value] | None:
    """Emits a shape operand for each result, or returns None if the patterns leave a size open."""
    operands = read_members(call, call._schema.operands)
    shapes = infer_shape_operands(call._schema, operands, _types(call), read_static_values(call))
    found = [shape for shape in shapes if shape is not None]
    return found if len(found) == len(shapes) else None


def _zeros_for_scratch(call: DeclaredCall) -> list[Value]:
    schema = call._schema
    if not schema.scratch:
        return []
    operands, results = read_members(call, schema.operands), _types(call)
    extents = result_extents(schema, operands, results, read_static_values(call))
    zeros = []
    for (field, type), sizes in zip(results, extents, strict=True):
        if field in schema.scratch:
            if sizes is None:
                sizes = [size if isinstance(size, int) else 0 for size in dims_of(type) or ()]
            zeros.append(full(sizes, 0, ir_type_to_dtype(type.element_type)).value)
    return zeros


def _types(call: DeclaredCall) -> Members[Any]:
    return [(field, value.type) for field, value in read_members(call, call._schema.results)]


def can_replace(found: Any, wanted: Any) -> bool:
    """Returns whether a value of the type `found` can be cast to the type `wanted`."""
    if not all(isinstance(t, ir.RankedTensorType | ir.UnrankedTensorType) for t in (found, wanted)):
        return bool(found == wanted)
    return found.element_type == wanted.element_type and compatible(dims_of(found), dims_of(wanted))
