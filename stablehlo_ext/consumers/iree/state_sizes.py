"""Keeps the sizes of a loop's static tensors constant for IREE.

IREE 3.14 carries the size in bytes of each tensor through a loop. If the body may return the size
of some other tensor, that size stays a variable, although its value never changes. A later loop
that starts from it then has more state than results, which crashes the compiler.
"""

from __future__ import annotations

from typing import Any

from stablehlo_ext._bindings import Value, defining_op, ir, stablehlo
from stablehlo_ext.consumers.iree.counted_loops import is_counted
from stablehlo_ext.consumers.iree.opaque_ops import BARRIER, barrier
from stablehlo_ext.core.operations import blocks, find_ops, terminator
from stablehlo_ext.types.dims import dims_of, element_type, is_dynamic, tensor_type

# Each result of these ops has the size of the operand at its position.
_KEEP_SIZES = {BARRIER, "stablehlo.dynamic_update_slice", "stablehlo.scatter", "stablehlo.sort"}


def _size_sources(value: Value, body: ir.Block) -> set[int | None]:
    """The arguments of `body` whose size `value` may have, and None if it may have a constant."""
    pending, seen, found = [value], set[Value](), set[int | None]()
    while pending:
        if (value := pending.pop()) in seen:
            continue
        seen.add(value)
        if (op := defining_op(value)) is None:
            argument: Any = ir.BlockArgument(value)
            found.add(argument.arg_number if argument.owner == body else None)
            continue
        i = ir.OpResult(value).result_number
        if op.name == "stablehlo.while":
            inner = blocks(op)[1]
            seen.add(inner.arguments[i])  # It has the size of one of these two.
            pending += [op.operands[i], terminator(inner).operands[i]]
        elif op.name in ("stablehlo.case", "stablehlo.if"):
            pending += [terminator(block).operands[i] for block in blocks(op)]
        elif op.name in _KEEP_SIZES:
            pending.append(op.operands[i])
        else:
            found.add(None)
    return found


def restate_sizes(function: ir.Operation) -> None:
    """Reshapes, there and back, each tensor of a loop's next state whose size would vary."""
    loops = find_ops(function, {"stablehlo.while"})
    for loop in [] if all(map(is_counted, loops)) else loops:
        body = blocks(loop)[1]
        last = terminator(body)
        for i, value in enumerate(last.operands):
            dims = None if is_dynamic(value.type) else dims_of(value.type)
            if dims is not None and _size_sources(value, body) not in ({None}, {i}):
                with ir.InsertionPoint(last), loop.location:
                    lifted = stablehlo.reshape(tensor_type([1, *dims], element_type(value)), value)
                    last.operands[i] = stablehlo.reshape(value.type, barrier(lifted).result)
