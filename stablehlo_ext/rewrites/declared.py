"""Calls that have a declaration: finding it, and rewriting a call by it."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from stablehlo_ext._bindings import Value, ir, stablehlo
from stablehlo_ext.attributes.literals import make_dense
from stablehlo_ext.attributes.values import attributes_of, index_vector
from stablehlo_ext.core import arguments
from stablehlo_ext.core.diagnostics import DiagnosticError, error_at, raise_on_errors, with_source
from stablehlo_ext.core.operations import CUSTOM_CALL
from stablehlo_ext.core.text import printable
from stablehlo_ext.ops.adaptor import call_diagnostics
from stablehlo_ext.ops.declared import DeclaredCall, has_decomposition
from stablehlo_ext.ops.functions import returned_values
from stablehlo_ext.ops.kernel import inferred_shapes
from stablehlo_ext.ops.schema import members_of, targets_of
from stablehlo_ext.ops.sizes import SHAPE_INDICES
from stablehlo_ext.ops.symbols import Symbols
from stablehlo_ext.ops.tuples import untuple
from stablehlo_ext.rewrites.driver import Rewrites
from stablehlo_ext.types.dims import compatible, dims_of, is_dynamic

Kernels: TypeAlias = Iterable[type[DeclaredCall]]
Declarations: TypeAlias = Mapping[str, type[DeclaredCall]]


def as_declarations(classes: Any, name: str) -> list[type[DeclaredCall]]:
    if isinstance(classes, type):
        raise TypeError(f"{name} must be a sequence of classes: write [{classes.__name__}]")
    found = arguments.sequence(classes, name)
    for i, cls in enumerate(found):
        if not (isinstance(cls, type) and issubclass(cls, DeclaredCall)):
            raise arguments.wrong_type(
                f"{name}[{i}]", "a subclass of Kernel or PseudoOpAdaptor", cls
            )
    return found


def by_target(kernels: Kernels) -> dict[str, type[DeclaredCall]]:
    """The declaration for each target. A later one wins."""
    return {
        target: cls for cls in as_declarations(kernels, "kernels") for target in targets_of(cls)
    }


def decompositions(declarations: Declarations) -> Rewrites:
    return {
        f"@{target}": functools.partial(_decomposed, cls)
        for target, cls in declarations.items()
        if has_decomposition(cls)
    }


def has_tuple_result(cls: type[DeclaredCall], op: ir.Operation) -> bool:
    """Whether `op` returns its several results as one tuple, as HLO and older exports do."""
    is_tuple = len(op.results) == 1 and isinstance(op.result.type, ir.TupleType)
    return is_tuple and len(cls._schema.results) == len(untuple(op.result.type)) > 1


def _checked(cls: type[DeclaredCall], op: ir.Operation) -> DeclaredCall:
    call = cls(op)
    raise_on_errors(with_source(call_diagnostics(call, Symbols()), op))
    return call


def _decomposed(cls: type[DeclaredCall], op: ir.Operation) -> list[Value]:
    """What `decompose` returns, once that is known to fit the call's results."""
    if has_tuple_result(cls, op):
        parts = ir.Operation.create(
            CUSTOM_CALL, untuple(op.result.type), list(op.operands), attributes_of(op)
        )
        return [stablehlo.tuple(list(parts.results))]  # The new call is decomposed in its turn.
    call = _checked(cls, op)

    def refusal(label: str, cause: str) -> Exception:
        target = printable(call.call_target_name)
        return error_at(op, label, f"{target} ({label}): {cls.__name__}.decompose {cause}")

    try:
        values = returned_values(call.decompose(), op.context)
    except DiagnosticError:
        raise
    except Exception as error:
        raise refusal("decompose", f"raised {type(error).__name__}: {error}") from error
    fields = [field for field, _ in _members(call, cls._schema.results)]
    if len(values) != len(fields):
        names = ", ".join(field.name for field in fields)
        raise refusal("arity", f"must return {len(fields)} values ({names}), got {len(values)}")
    for field, result, value in zip(fields, op.results, values, strict=True):
        if value in list(op.results):
            raise refusal(
                field.label, f"must compute {field.name}, and returns a result of the call"
            )
        if not _fits(value.type, result.type):
            raise refusal(
                field.label, f"must return {result.type} for {field.name}, got {value.type}"
            )
    return values


def _members(call: DeclaredCall, fields: list[Any]) -> list[tuple[Any, Value]]:
    return [(f, value) for f in fields for value in members_of(f, {f.name: getattr(call, f.name)})]


def _fits(found: Any, wanted: Any) -> bool:
    if not all(
        isinstance(t, (ir.RankedTensorType, ir.UnrankedTensorType)) for t in (found, wanted)
    ):
        return bool(found == wanted)
    return found.element_type == wanted.element_type and compatible(dims_of(found), dims_of(wanted))


def shape_rules(declarations: Declarations) -> Rewrites:
    """Gives the refiner the shapes of each declared call that has no shape operands."""
    return {
        f"@{target}": functools.partial(_with_shapes, cls) for target, cls in declarations.items()
    }


def _with_shapes(cls: type[DeclaredCall], op: ir.Operation) -> list[Value] | None:
    if SHAPE_INDICES in op.attributes or not any(map(is_dynamic, op.results.types)):
        return None
    call, schema = _checked(cls, op), cls._schema
    outputs = [(field, value.type) for field, value in _members(call, schema.results)]
    attrs = schema.size_attrs({attr.name: getattr(call, attr.name) for attr in schema.attrs})
    if (shapes := inferred_shapes(_members(call, schema.operands), outputs, attrs)) is None:
        return _decomposed(cls, op) if has_decomposition(cls) else None
    attributes, count = attributes_of(op), len(op.operands)
    attributes[SHAPE_INDICES] = make_dense(
        [count + i for i in range(len(shapes))], "int64", op.context
    )
    if "operand_layouts" in attributes:
        added = [index_vector([0], op.context)] * len(shapes)
        attributes["operand_layouts"] = ir.ArrayAttr.get([*attributes["operand_layouts"], *added])
    return list(
        ir.Operation.create(
            CUSTOM_CALL, op.results.types, [*op.operands, *shapes], attributes
        ).results
    )
