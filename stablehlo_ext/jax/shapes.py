"""A kernel's shape rule in JAX: checking a call's avals, and inferring those of its results."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import Value, ir, stablehlo
from stablehlo_ext.core.context import entered, make_ir_context, module
from stablehlo_ext.core.diagnostics import VerificationError
from stablehlo_ext.declarations.inference import InferredCall, infer_call
from stablehlo_ext.declarations.schema import Members, split_segments
from stablehlo_ext.jax.avals import is_symbolic, on_symbols, shape_of
from stablehlo_ext.jax.calls import Call
from stablehlo_ext.ops.custom_call import custom_call
from stablehlo_ext.ops.functions import function
from stablehlo_ext.types.avals import as_type
from stablehlo_ext.types.dtypes import BY_HLO, ir_type_to_dtype

# A context takes longer to make than a call takes to check, but it never frees a type or an
# attribute. So each thread keeps one for this many calls.
_CALLS_PER_CONTEXT = 2000
_call_numbers = itertools.count()


class ConstraintError(VerificationError):
    """The operands match their patterns, but the call breaks a `@constraint`."""


@dataclasses.dataclass(frozen=True)
class CallTypes:
    """What a call's operands imply. Sizes may be symbolic, and shardings are left out."""

    outputs: Members[Any]  # A ShapeDtypeStruct or a token for each result other than scratch.
    values: dict[str, Any]  # Each attribute, size and element type, by name.


def infer_types(call: Call, avals: Sequence[Any]) -> CallTypes:
    """Checks every rule of the declaration, and infers the results. A violation is a ValueError."""
    context = _context(threading.get_ident(), next(_call_numbers) // _CALLS_PER_CONTEXT)
    operands = call.operands(avals)
    with entered(context):
        try:
            types = [(field, as_type(aval, context, field.name)) for field, aval in operands]
            inferred = infer_call(call.kernel, types, call.values, call.result_types)
        except VerificationError as error:
            raise VerificationError(_without_locations(error) + _x64_hint(call)) from None
        found = _with_symbolic_sizes(call, operands, inferred)
        if call.schema.constraints:
            try:
                _check_constraints(call, avals, [aval for _, aval in found.outputs])
            except VerificationError as error:
                raise ConstraintError(_without_locations(error)) from None
    return found


def _without_locations(error: VerificationError) -> str:
    """Returns the messages alone, since JAX's traceback gives the user's line."""
    return "\n".join(diagnostic.message for diagnostic in error.diagnostics)


def _x64_hint(call: Call) -> str:
    """Returns a line about 64-bit types, if JAX cannot pass some operand at all without them."""
    schema, canonical = call.schema, _bindings.jax().dtypes.canonicalize_dtype
    for field in schema.operands:
        name = field.pattern.element if field.pattern else ""
        element = schema.elements.get(name)
        rows = [BY_HLO[name]] if name in BY_HLO else []
        rows += element.dtypes if element and not element.kinds else []
        if rows and all(canonical(row.dtype) != row.dtype for row in rows):
            return f"\n{field.name} needs jax_enable_x64, without which JAX narrows it to 32 bits"
    return ""


def gives_shapes(call: Call, avals: Sequence[Any], shapes: Sequence[Any]) -> bool:
    """Returns whether the call is valid on `avals`, and gives results of exactly these shapes."""
    try:
        outputs = infer_types(call.with_result_shapes(shapes), avals).outputs
    except ValueError:
        return False
    return [shape_of(aval) for _, aval in outputs] == list(shapes)


@functools.lru_cache(maxsize=4)
def _context(thread: int, generation: int) -> ir.Context:
    return make_ir_context()


def _with_symbolic_sizes(call: Call, operands: Members[Any], inferred: InferredCall) -> CallTypes:
    """Repeats the inference on JAX's sizes, since all symbolic sizes are the same `?` in the IR."""
    jax, schema, name = _bindings.jax(), call.schema, call.primitive.name
    results = [(field, type) for field, type in inferred.results if field not in schema.scratch]
    given = call.result_types or [None] * len(results)
    known = operands + [(f, a) for (f, _), a in zip(results, given, strict=True) if a is not None]
    values = inferred.values | {s.name: call.values[s.name] for s in schema.caller_sizes}
    shapes = schema.infer([(f, shape_of(aval)) for f, aval in known], values, on_symbols())
    for field, aval in known:
        if field.pattern and shapes.shape_of(field) != aval.shape:
            wanted = field.pattern.explained(shapes.sizes)
            raise ValueError(f"{name} ({field.label}): expects {wanted}, got {list(aval.shape)}")
    by_name, outputs = {field.name: aval for field, aval in operands}, []
    for (field, type), aval in zip(results, given, strict=True):
        aval = by_name.get(field.aliases or "") if aval is None else aval
        if aval is None:
            dtype = ir_type_to_dtype(ir.ShapedType(type).element_type)
            aval = jax.ShapeDtypeStruct(shapes.shape_of(field), dtype)
        elif shape_of(aval) is not None:
            aval = jax.ShapeDtypeStruct(aval.shape, aval.dtype)
        wide = getattr(aval, "dtype", None)
        if isinstance(wide, np.dtype) and jax.dtypes.canonicalize_dtype(wide) != wide:
            raise ValueError(f"{name} ({field.label}): {aval.dtype} needs jax_enable_x64")
        outputs.append((field, aval))
    return CallTypes(outputs, shapes.sizes | values | inferred.dtypes)


def _check_constraints(call: Call, avals: Sequence[Any], outputs: Sequence[Any]) -> None:
    """Builds the call in a scratch module, because constraints read the operands as IR values."""

    def unknown(shape: tuple[int, ...]) -> Value:
        return custom_call("unknown", result_types=[np.zeros(shape, np.int32)], operands=[]).result

    def body(*values: Value) -> None:
        shapes = [shape_of(aval) or () for aval in outputs]
        is_dynamic = any(is_symbolic(size) for shape in shapes for size in shape)
        token: dict[str, Any] = (
            {"token": stablehlo.create_token()} if call.schema.is_ordered else {}
        )
        call.kernel.build(
            **split_segments(values, call.schema.operands, "operand"),
            **with_size_values(call, lambda _: unknown(())),
            **token,
            result_types=outputs,
            result_shapes=[unknown((len(shape),)) for shape in shapes] if is_dynamic else None,
        )

    with module():
        function("main", avals)(body)


def with_size_values(call: Call, emit_size: Any) -> dict[str, Any]:
    """Returns the keywords for `build`, with `emit_size(size)` in place of each symbolic size."""

    def converted(size: Any) -> Any:
        if isinstance(size, tuple):
            return tuple(map(converted, size))
        return emit_size(size) if is_symbolic(size) else size

    return call.values | {s.name: converted(call.values[s.name]) for s in call.schema.caller_sizes}
