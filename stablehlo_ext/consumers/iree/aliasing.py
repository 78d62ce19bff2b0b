"""Finds the copies that IREE needs and does not make, before it updates a tensor in place.

IREE 3.14 updates an operand in place if that SSA value has no later use. It overlooks that a loop
repeats a use, and that the result of a loop, a branch or a barrier can be the buffer of another
value. So a buffer that will be updated may pass through such an op only if nothing else has it.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

from stablehlo_ext._bindings import Value, defining_op, ir
from stablehlo_ext.consumers.iree.opaque_ops import BARRIER, OWN_BUFFER
from stablehlo_ext.core.operations import blocks, terminator
from stablehlo_ext.ops.symbols import is_public
from stablehlo_ext.passes.constants import bytes_of
from stablehlo_ext.types.dims import dims_of, is_dynamic

_WHILE = "stablehlo.while"
_BRANCHES = {"stablehlo.case", "stablehlo.if"}
# Ops whose results may be any buffer.
_OPAQUE = {"func.call", "stablehlo.composite", "stablehlo.tuple", "stablehlo.get_tuple_element"}
# Ops that may only give their operand another type.
_VIEWS = {
    f"stablehlo.{name}"
    for name in """bitcast_convert broadcast_in_dim convert dynamic_broadcast_in_dim dynamic_slice
    reshape reverse slice transpose""".split()
}

# The regions around an op, from the outermost, each as its owner and its number.
_Scope: TypeAlias = tuple[tuple[ir.Operation, int], ...]


class Use(NamedTuple):
    """One operand of an op."""

    op: ir.Operation
    number: int

    @property
    def value(self) -> Value:
        value: Value = self.op.operands[self.number]
        return value


def _updated_operands(op: ir.Operation) -> range:
    match op.name:
        case "stablehlo.dynamic_update_slice":
            return range(_viewed(op) is None)
        case "stablehlo.scatter" | "stablehlo.sort":
            return range(len(op.results))
    return range(0)


def _viewed(op: ir.Operation | None) -> Use | None:
    """The operand that the result of `op` may be a view of."""
    if op is None or not (op.name in _VIEWS or op.name == "stablehlo.dynamic_update_slice"):
        return None
    use = Use(op, 0 if op.name in _VIEWS else 1)  # An update may replace the whole.
    types = use.value.type, op.result.type
    if any(map(is_dynamic, types)):
        return use if dims_of(types[0]) == dims_of(types[1]) else None
    return use if bytes_of(types[0]) == bytes_of(types[1]) else None


def _root(value: Value) -> Value:
    while (use := _viewed(defining_op(value))) is not None:
        value = use.value
    return value


def _direct_uses(value: Value) -> list[Use]:
    return [Use(use.owner.operation, use.operand_number) for use in value.uses]


def _uses(root: Value) -> list[Use]:
    """The uses of `root` and of its views."""
    pending, found = _direct_uses(root), []
    while pending:
        if (use := pending.pop()) == _viewed(use.op):
            pending += _direct_uses(use.op.result)
        else:
            found.append(use)
    return found


def _is_opaque(op: ir.Operation) -> bool:
    return op.name in _OPAQUE and OWN_BUFFER not in op.attributes


def _is_invariant(loop: ir.Operation, i: int) -> bool:
    body = blocks(loop)[1]
    return bool(terminator(body).operands[i] == body.arguments[i])


def _passes_buffer(use: Use) -> bool:
    """Whether the buffer goes on under another name."""
    if use.op.name == BARRIER:
        return bool(_direct_uses(use.op.results[use.number]))
    if use.op.name == "stablehlo.return" and (parent := use.op.parent) is not None:
        is_body = parent.name == _WHILE and use.op == terminator(blocks(parent)[1])
        return not _is_invariant(parent, use.number) if is_body else parent.name in _BRANCHES
    return use.op.name == _WHILE or _is_opaque(use.op)


def _ends_region(use: Use) -> bool:
    if use.op.name == BARRIER:
        return all(map(_ends_region, _uses(use.op.results[use.number])))
    return bool(use.op.name == "stablehlo.return")


def _sources(root: Value) -> list[Use] | None:
    """The uses that pass their buffer to `root`, or None if it is not ours to update."""
    if (op := defining_op(root)) is None:
        argument: Any = ir.BlockArgument(root)
        loop, i = argument.owner.owner.operation, argument.arg_number
        if loop.name != _WHILE or argument.owner != blocks(loop)[1] or _is_invariant(loop, i):
            return None
        return [Use(loop, i), Use(terminator(argument.owner), i)]
    i = ir.OpResult(root).result_number
    if op.name == _WHILE and not _is_invariant(op, i):
        return [Use(op, i), Use(terminator(blocks(op)[1]), i)]
    if op.name in _BRANCHES:
        return [Use(terminator(block), i) for block in blocks(op)]
    if op.name in (_WHILE, BARRIER):
        return [Use(op, i)]
    return None if op.name == "stablehlo.constant" or _is_opaque(op) else []


def _scopes(op: ir.Operation, outer: _Scope = ()) -> Iterator[tuple[ir.Operation, _Scope]]:
    for number, block in enumerate(blocks(op)):
        scope = (*outer, (op, number))
        for inner in block.operations:
            yield inner.operation, scope
            if len(inner.regions):
                yield from _scopes(inner.operation, scope)


def missing_copies(function: ir.Operation) -> list[Use]:
    """The operands in `function` that must be copied, so that no update changes another value."""
    scopes, uses = dict(_scopes(function)), functools.cache(_uses)
    arguments = set(blocks(function)[0].arguments if is_public(function) else ())

    def entered(use: Use, root: Value) -> _Scope:
        """The regions that hold `use` and not the definition of `root`."""
        home = defining_op(root) or terminator(ir.BlockArgument(root).owner)
        return scopes[use.op][len(scopes[home]) :]

    def is_repeated(use: Use, root: Value) -> bool:
        return any(op.name == _WHILE for op, _ in entered(use, root))

    def can_both_run(a: Use, b: Use) -> bool:
        pairs = zip(scopes[a.op], scopes[b.op], strict=False)
        return not any(x == y and i != j and x.name in _BRANCHES for (x, i), (y, j) in pairs)

    def is_shared(use: Use, root: Value) -> bool:
        # IREE may move a read past any op of its region, but not past the region's end.
        is_after_reads = _ends_region(use) and not entered(use, root)
        others = (other for other in uses(root) if other != use and can_both_run(use, other))
        return any(not is_after_reads or _passes_buffer(other) for other in others)

    passing_uses = functools.cache(lambda root: list(filter(_passes_buffer, uses(root))))
    copies, pending, seen = dict[Use, None](), list[Use](), set[Use]()
    for use in (Use(op, i) for op in scopes for i in _updated_operands(op)):
        root = _root(use.value)
        # IREE itself copies an argument, a constant, and a value that is read later.
        is_known = (
            root in arguments or getattr(defining_op(root), "name", "") == "stablehlo.constant"
        )
        sources = [] if is_known else _sources(root)
        aliases = (other for other in passing_uses(root) if can_both_run(use, other))
        if sources is None or is_repeated(use, root) or any(aliases):
            copies[use] = None
        else:
            pending += sources
    while pending:
        if (use := pending.pop()) not in seen:
            seen.add(use)
            sources = _sources(root := _root(use.value))
            if sources is None or is_repeated(use, root) or is_shared(use, root):
                copies[use] = None
            else:
                pending += sources
    return list(copies)
