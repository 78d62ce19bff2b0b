"""For rewrites that choose among several ways, by what the consumer supports."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from stablehlo_ext._bindings import Value, defining_op, ir
from stablehlo_ext.attributes.literals import to_numpy
from stablehlo_ext.passes.base import PassOptions
from stablehlo_ext.passes.constants import CONSTANT, is_dense
from stablehlo_ext.passes.driver import Rewrites
from stablehlo_ext.passes.tensor_rewrites import on_tensors
from stablehlo_ext.tensor.indexing import for_loop, while_loop
from stablehlo_ext.tensor.tensor import Tensor, as_tensor

# Whether the consumer supports the op that defines a Tensor. To find out whether it has an op, a
# rewrite builds one and asks. The driver erases the ops that end up unused.
Has: TypeAlias = Callable[[Tensor], bool]

_MOVES = {
    f"stablehlo.{name}" for name in ("broadcast_in_dim", "dynamic_broadcast_in_dim", "reshape")
}


def choosing(
    table: Mapping[str, Callable[..., Sequence[Tensor] | None]],
) -> Callable[[ir.Module, PassOptions], Rewrites]:
    """Makes a pass's table from functions of `has`, the op, and its operands as Tensors.

    Each key holds the names of StableHLO ops, with spaces between.
    """

    def rewrites(module: ir.Module, options: PassOptions) -> Rewrites:
        def has(x: Tensor) -> bool:
            op = defining_op(x.value)
            return op is None or options.is_exempt(op)

        return {
            f"stablehlo.{name}": on_tensors(functools.partial(compute, has))
            for names, compute in table.items()
            for name in names.split()
        }

    return rewrites


def has_loops(has: Has) -> bool:
    """Whether the consumer supports `while`."""
    [count] = while_loop(lambda i: i < 1, lambda i: [i + 1], as_tensor(0, np.int32))
    is_supported = has(count)
    ir.OpResult(count.value).owner.erase()  # The driver keeps an unused loop.
    return is_supported


def repeat(has: Has, count: Any, step: Callable[..., Iterable[Any]], *state: Tensor) -> list[Any]:
    """Applies `state = step(*state)` `count` times, in a loop if the consumer has loops."""
    if not isinstance(count, int) or (count > 1 and has_loops(has)):
        return for_loop(0, count, lambda _, *rest: step(*rest), *state)
    for _ in range(count):
        state = tuple(step(*state))
    return list(state)


def splat_of(value: Value) -> Any:
    """The one number that fills a real constant, which may be broadcast. Otherwise None."""
    while (op := defining_op(value)) is not None and op.name in _MOVES:
        value = op.operands[0]
    if op is None or op.name != CONSTANT or not is_dense(op):
        return None
    if isinstance(ir.ShapedType(value.type).element_type, ir.ComplexType):
        return None
    literal = op.attributes["value"]
    return to_numpy(literal).flat[0].item() if ir.DenseElementsAttr(literal).is_splat else None
