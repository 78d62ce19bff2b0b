"""Packing values into nested tuples, and taking them out again."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from stablehlo_ext._bindings import Value, ir, stablehlo
from stablehlo_ext.core.context import building, enclosing_op, require_context, require_dialect
from stablehlo_ext.core.lifetime import keep_alive, owner_state
from stablehlo_ext.core.operations import Op, ValueLike, as_operation, as_value, as_values
from stablehlo_ext.types.avals import as_type, is_token, leaf_types, untuple


def is_empty_tuple(type: Any) -> bool:
    """Whether `type` is `tuple<>`."""
    return not untuple(type)


def pack_tuple(
    values: Iterable[ValueLike],
    type: Any,
    *,
    loc: ir.Location | None = None,
    ip: ir.InsertionPoint | None = None,
) -> Value:
    """Builds a value of `type` from its leaves, in the order that `flatten_tuple` gives them."""
    with building(loc, ip) as context:
        require_dialect(context)
        leaves, target = as_values(values, "values", context), as_type(type, context, "type")
        wanted = leaf_types(target)
        if len(leaves) != len(wanted):
            raise ValueError(f"values: {target} has {len(wanted)} leaves, got {len(leaves)}")
        for i, (leaf, expected) in enumerate(zip(leaves, wanted, strict=True)):
            if leaf.type != expected:
                raise ValueError(f"values[{i}] must be a {expected}, got {leaf.type}")
        if isinstance(target, ir.TupleType):
            _check_elements(wanted, "type")
        return _kept_alive([_pack(iter(leaves), target)])[0]


def _check_elements(types: Iterable[ir.Type], name: str) -> None:
    for type in types:
        is_allowed = isinstance(type, (ir.RankedTensorType, ir.TupleType, ir.MemRefType))
        if not (is_allowed or is_token(type)):
            raise TypeError(f"{name}: a StableHLO tuple cannot hold a {type}")


def _pack(leaves: Iterator[Value], type: ir.Type) -> Value:
    """Emits the nested tuple without recursion, since it may exceed Python's recursion limit."""
    built: list[Value] = []
    pending: list[ir.Type | int] = [type]
    while pending:
        if isinstance(current := pending.pop(), int):
            start = len(built) - current
            built[start:] = [stablehlo.tuple(built[start:])]
        elif isinstance(current, ir.TupleType):
            pending += [current.num_types, *reversed(untuple(current))]
        else:
            built.append(next(leaves))
    return built[0]


def flatten_tuple(
    value: ValueLike, *, loc: ir.Location | None = None, ip: ir.InsertionPoint | None = None
) -> list[Value]:
    """Returns the leaves of a nested tuple, depth first, or `[value]` for any other value."""
    with building(loc, ip) as context:
        require_dialect(context)
        return _kept_alive(_flatten(as_value(value, "value", context)))


def _flatten(value: Value) -> list[Value]:
    leaves, pending = [], list[tuple[Value, int | None]]([(value, None)])
    while pending:
        current, index = pending.pop()
        current = current if index is None else stablehlo.get_tuple_element(current, index)
        if isinstance(current.type, ir.TupleType):
            nonempty = [i for i, element in enumerate(untuple(current.type)) if leaf_types(element)]
            pending += [(current, i) for i in reversed(nonempty)]
        else:
            leaves.append(current)
    return leaves


def tuple_from_results(
    op: Op, type: Any, *, loc: ir.Location | None = None, ip: ir.InsertionPoint | None = None
) -> Op:
    """Packs the results of `op` into `type`, and returns the tuple op, or `op` for a non-tuple."""
    operation = as_operation(op, "op")
    target = as_type(type, operation.context, "type")
    if not isinstance(target, ir.TupleType):
        return op
    return _view(pack_tuple(operation.results, target, loc=loc, ip=ip))


def wrap_results_in_tuple(
    op: Op, *, loc: ir.Location | None = None, ip: ir.InsertionPoint | None = None
) -> ir.OpView:
    """Emits a `stablehlo.tuple` whose elements are the results of `op`, and returns that op."""
    operation = as_operation(op, "op")
    with building(loc, ip) as context:
        require_dialect(context)
        require_context(operation, context, "op")
        _check_elements(operation.results.types, "op")
        return _view(stablehlo.tuple(list(operation.results)))


def _view(value: Value) -> ir.OpView:
    operation = ir.OpResult(value).owner.operation
    return keep_alive(operation, owner_state(operation)).opview


def _kept_alive(values: list[Value]) -> list[Value]:
    state = owner_state(enclosing_op())
    return [keep_alive(value, state) for value in values]
