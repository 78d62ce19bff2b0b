"""Tensors of dynamic size that pass through control flow, in a form that IREE compiles correctly.

IREE 3.14 packs the tensors that one stretch of code makes into one buffer. Its range analysis
gives up on the aligned offset of a dynamic tensor, and where two paths meet, it then takes the
constant offset of the other path for both. So each such tensor is copied by a function that is
not inlined, which gives it a buffer of its own. `specialize` takes the copies out again.
"""

from __future__ import annotations

from stablehlo_ext._bindings import Value, defining_op, ir, stablehlo
from stablehlo_ext.attributes.literals import constant_size
from stablehlo_ext.core.context import enclosing_op
from stablehlo_ext.core.operations import blocks, find_ops, nearest_module, terminator
from stablehlo_ext.ops.functions import function, inline, unused_name
from stablehlo_ext.ops.sizes import cast
from stablehlo_ext.ops.tensor import Tensor, full, sizes_of
from stablehlo_ext.rewrites.driver import Rewrites
from stablehlo_ext.types.dims import dims_of, element_type, is_dynamic

_MARK = "stablehlo_ext.own_buffer"
_MAX_UNROLLED = 8


def _never(dynamic: Value) -> Value:
    """False, in a way that no compiler can tell."""
    return (next(size for size in sizes_of(dynamic) if isinstance(size, Tensor)) < 0).value


def _is_plain(value: Value) -> bool:
    kinds = ir.IntegerType, ir.FloatType, ir.ComplexType
    return dims_of(value.type) is not None and isinstance(element_type(value), kinds)


def _copy(value: Value, never: Value) -> Value:
    """Through a function for this one use, because a refiner gives a function one shape."""

    def body(given: Value, is_zeroed: Value) -> Value:
        x = Tensor(given)
        return cast(Tensor(is_zeroed).where(full((), 0, x.dtype), x).value, given.type)

    name = unused_name(nearest_module(enclosing_op()) or enclosing_op(), "own_buffer")
    copy = function(name, [value.type, never.type], public=False)(body)
    copy.attributes["no_inline"] = copy.attributes["noinline"] = (
        ir.UnitAttr.get()
    )  # MLIR's, IREE's.
    attributes = {"callee": ir.FlatSymbolRefAttr.get(name), _MARK: ir.UnitAttr.get()}
    return ir.Operation.create("func.call", [value.type], [value, never], attributes).result


def _in_own_buffer(value: Value) -> Value:
    """IREE's solvers give up on long chains of calls, so nothing is copied twice."""
    source = defining_op(value)
    if source is not None and source.name == "stablehlo.while":
        last = terminator(blocks(source)[1])
        source = defining_op(last.operands[ir.OpResult(value).result_number])
    is_copy = source is not None and _MARK in source.attributes
    return (
        _copy(value, _never(value))
        if is_dynamic(value.type) and _is_plain(value) and not is_copy
        else value
    )


def _follows_from_sizes(value: Value) -> bool:
    """Whether IREE can compute `value` without reading a tensor."""
    pending, seen = [value], set[Value]()
    while pending:
        source = defining_op(current := pending.pop())
        if source is None or len(source.regions) or source.name == "func.call":
            if dims_of(current.type) != ():  # A single number may be a size.
                return False
        elif source.name != "stablehlo.get_dimension_size":
            pending += [operand for operand in source.operands if operand not in seen]
            seen.update(source.operands)
    return True


def _captures(op: ir.Operation) -> None:
    """IREE forgets to compute what follows from sizes alone, if a region uses it from outside."""
    inside = find_ops(op)[:-1]
    own = {v for x in inside for v in x.results} | {
        a for x in (op, *inside) for b in blocks(x) for a in b.arguments
    }
    captured = [
        v
        for v in dict.fromkeys(v for x in inside for v in x.operands)
        if v not in own and _is_plain(v)
    ]
    dynamic = next(
        (v for v in (*op.operands, *captured) if is_dynamic(v.type) and _is_plain(v)), None
    )
    at_risk = [v for v in captured if _follows_from_sizes(v) and not _is_settled(defining_op(v))]
    if dynamic is not None and at_risk:
        never = _never(dynamic)
        copies = {value: _copy(value, never) for value in at_risk}
        for x in inside:
            for i, value in enumerate(x.operands):
                x.operands[i] = copies.get(value, value)


def _is_settled(source: ir.Operation | None) -> bool:
    return source is not None and (
        source.name in ("stablehlo.constant", "stablehlo.while") or _MARK in source.attributes
    )


def _branches(op: ir.Operation) -> None:
    _captures(op)
    for last in map(terminator, blocks(op)):
        with ir.InsertionPoint(last):
            for i, value in enumerate(last.operands):
                last.operands[i] = _in_own_buffer(value)


def _trips(loop: ir.Operation) -> int | None:
    """How often a loop of the form `for (i = a; i < b; i += 1)` runs, if a and b are constants."""
    (test, last), (cond, body) = map(terminator, blocks(loop)), blocks(loop)
    compare = defining_op(test.operands[0])
    if (
        compare is None
        or compare.name != "stablehlo.compare"
        or compare.operands[0] not in list(cond.arguments)
    ):
        return None
    i = list(cond.arguments).index(compare.operands[0])
    add, start, stop = (
        defining_op(last.operands[i]),
        constant_size(loop.operands[i]),
        constant_size(compare.operands[1]),
    )
    is_less = (
        stablehlo.ComparisonDirectionAttr(compare.attributes["comparison_direction"]).value == "LT"
    )
    counts = (
        add is not None
        and add.name == "stablehlo.add"
        and add.operands[0] == body.arguments[i]
        and constant_size(add.operands[1]) == 1
    )
    return stop - start if is_less and counts and start is not None and stop is not None else None


def _unrolled(loop: ir.Operation) -> list[Value] | None:
    """A short loop over dynamic unsigned tensors, written out. IREE fails on Threefry's."""
    is_unsigned = any(
        is_dynamic(v.type) and getattr(v.type.element_type, "is_unsigned", False)
        for v in loop.results
    )
    if not is_unsigned or (trips := _trips(loop)) is None or trips > _MAX_UNROLLED:
        return None
    state = list(loop.operands)
    for _ in range(trips):
        copy = loop.clone(ip=False).operation
        state = inline(blocks(copy)[1], state)
        copy.erase()
    return state


def _loop(op: ir.Operation) -> None:
    (test, last), body = map(terminator, blocks(op)), blocks(op)[1]
    for i, value in enumerate(last.operands):
        if value != body.arguments[i]:  # IREE takes what never changes out of the loop.
            op.operands[i] = _in_own_buffer(op.operands[i])
            with ir.InsertionPoint(last):
                last.operands[i] = _in_own_buffer(value)
    _captures(op)
    is_bare = len(blocks(op)[0].operations) <= 3
    if is_bare and any(is_dynamic(value.type) for inner in find_ops(op) for value in inner.results):
        # IREE makes a `for` of a loop whose test is one comparison, and loses sizes inside that.
        with ir.InsertionPoint(test):
            test.operands[0] = stablehlo.not_(stablehlo.not_(test.operands[0]))


UNROLL: Rewrites = {"stablehlo.while": _unrolled}
CONTROL_FLOW: Rewrites = {
    "stablehlo.while": _loop,
    "stablehlo.case": _branches,
    "stablehlo.if": _branches,
}
DROP_COPIES: Rewrites = {
    "func.call": lambda op: [op.operands[0]] if _MARK in op.attributes else None
}
