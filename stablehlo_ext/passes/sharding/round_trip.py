"""Rebuilds `sdy.manual_computation` from the form in which Shardy passes it through HLO.

There the body is a function. Its call stands between two custom calls, and the shardings are
strings in the frontend attributes of those three ops. Exports of early 2025 have this form too.
"""

from __future__ import annotations

import dataclasses

from stablehlo_ext._bindings import Value, defining_op, ir
from stablehlo_ext.attributes.literals import named_attribute
from stablehlo_ext.attributes.values import attributes_of
from stablehlo_ext.core.context import require_dialect
from stablehlo_ext.core.diagnostics import (
    VerificationError,
    as_value_error,
    error_at,
    mlir_diagnostics,
)
from stablehlo_ext.core.operations import CUSTOM_CALL, find_ops, is_unused, key_of
from stablehlo_ext.ops.symbols import Symbols, callee_names
from stablehlo_ext.passes.editing import int_attr

MANUAL = "sdy.manual_computation"
TO_LOCAL, TO_GLOBAL = "@xla.sdy.GlobalToLocalShape", "@xla.sdy.LocalToGlobalShape"
_BODY = "xla.sdy.manual_computation_body"
_ELEMENT = "stablehlo.get_tuple_element"
_DEFAULTS = {
    "in_shardings": "#sdy.sharding_per_value<[]>",
    "out_shardings": "#sdy.sharding_per_value<[]>",
    "manual_axes": "#sdy<manual_axes{}>",
}


def import_manual_computations(module: ir.Module) -> None:
    """Replaces each call of a body, and its two custom calls, in place."""
    for call in filter(_is_body, find_ops(module.operation, {"func.call"})):
        try:
            require_dialect(module.context, MANUAL)
            _import(call)
        except ValueError as error:
            raise error_at(call, "specialize", f"cannot read this shard_map: {error}") from None
    for op in find_ops(module.operation, {CUSTOM_CALL}):
        if key_of(op) in (TO_LOCAL, TO_GLOBAL):
            cause = f"{key_of(op)} is not beside a call of @{_BODY}"
            raise error_at(op, "specialize", f"cannot read this shard_map: {cause}")
    _define_meshes(module)
    if errors := [d for d in mlir_diagnostics(module.operation) if d.severity == "error"]:
        message = f"cannot read this shard_map: {errors[0].message}"
        raise VerificationError(diagnostics=[dataclasses.replace(errors[0], message=message)])


def _is_body(call: ir.Operation) -> bool:
    return _BODY in callee_names(call)[0]


def _import(call: ir.Operation) -> None:
    sources = [_marker_before(value) for value in call.operands]
    to_local = list(dict.fromkeys(marker for marker, _ in sources))
    to_global = list(dict.fromkeys(use.owner.operation for x in call.results for use in x.uses))
    if len(to_local) > 1 or any(len(op.operands) != len(sources) for op in to_local):
        raise ValueError(f"its operands are not the results of one {TO_LOCAL}")
    if [index for _, index in sources] != list(range(len(sources))):
        raise ValueError(f"its operands are not in the order of the {TO_LOCAL}")
    if len(call.results) and (
        [key_of(op) for op in to_global] != [TO_GLOBAL]
        or list(to_global[0].operands) != list(call.results)
    ):
        raise ValueError(f"its results are not the operands of one {TO_GLOBAL}")

    strings = dict(_DEFAULTS)
    for op in (*to_local, call, *to_global):
        strings |= _shardy_strings(op)
    old_results = [result for op in to_global for result in op.results]
    types = [result.type for result in old_results]
    if is_tuple := len(types) == 1 and isinstance(types[0], ir.TupleType):
        packed = ir.TupleType(types[0])
        types = [packed.get_type(i) for i in range(packed.num_types)]
    with call.location, ir.InsertionPoint(call):
        manual = ir.Operation.create(
            MANUAL,
            types,
            [value for op in to_local for value in op.operands],
            {name: _parse(strings[name]) for name in _DEFAULTS},
            regions=1,
        )
        results = list(manual.results)
        if is_tuple:
            results = [ir.Operation.create("stablehlo.tuple", [packed], results).result]
        body = manual.regions[0].blocks.append(*[value.type for value in call.operands])
        with ir.InsertionPoint(body):
            inner = ir.Operation.create(
                "func.call",
                call.results.types,
                list(body.arguments),
                {"callee": call.attributes["callee"]},
            )
            ir.Operation.create("sdy.return", [], list(inner.results))

    for old, new in zip(old_results, results, strict=True):
        old.replace_all_uses_with(new)
    if callee := Symbols().lookup(call, *callee_names(call)):
        callee.attributes["sym_visibility"] = ir.StringAttr.get("private")  # So that it can go.
    elements = [op for op in map(defining_op, call.operands) if op and op.name == _ELEMENT]
    for op in (*to_global, call, *elements, *to_local):
        if is_unused(op):
            op.erase()


def _marker_before(value: Value) -> tuple[ir.Operation, int]:
    """Returns the `GlobalToLocalShape` call that `value` comes from, and its position there."""
    op = defining_op(value)
    if op is not None:
        index = ir.OpResult(value).result_number
        if op.name == _ELEMENT:
            index = int_attr(op, "index")
            op = defining_op(op.operands[0])
        if op is not None and key_of(op) == TO_LOCAL:
            return op, index
    raise ValueError(f"an operand does not come from {TO_LOCAL}")


def _shardy_strings(op: ir.Operation) -> dict[str, str]:
    """Returns the frontend attributes `xla.sdy.NAME` of `op`, by NAME."""
    attributes = named_attribute(op, "mhlo.frontend_attributes")
    return {
        name.removeprefix("xla.sdy."): text.value
        for name, text in (attributes_of(attributes) if attributes is not None else {}).items()
        if name.startswith("xla.sdy.") and isinstance(text, ir.StringAttr)
    }


def _parse(text: str) -> ir.Attribute:
    # The earliest exports escape each quote, so the first one follows a backslash.
    if text.partition('"')[0].endswith("\\"):
        text = text.replace('\\"', '"')
    with as_value_error("an attribute is malformed"):
        return ir.Attribute.parse(text)


def _define_meshes(module: ir.Module) -> None:
    """Adds an `sdy.mesh` for each mesh that only the module's frontend attributes define."""
    meshes = ir.DictAttr(_parse(_shardy_strings(module.operation).get("meshes", "{}")))
    symbols = ir.SymbolTable(module.operation)
    for name, mesh in attributes_of(meshes).items():
        if name not in symbols:
            ir.Operation.create(
                "sdy.mesh",
                attributes={"sym_name": ir.StringAttr.get(name), "mesh": mesh},
                loc=module.operation.location,
                ip=ir.InsertionPoint.at_block_begin(module.body),
            )
