"""Checks how the body of a shard_map uses an unreduced operand.

Each device holds one term of such an operand. A program for one device has only the sum, so it
gives that to one device and zeros to the others. This is right only if the body's results do not
depend on how the sum is split into terms.
"""

from __future__ import annotations

from collections.abc import Sequence

from stablehlo_ext._bindings import Value, ir
from stablehlo_ext.core.operations import blocks, key_of
from stablehlo_ext.ops.symbols import Symbols, callee_names
from stablehlo_ext.passes.sharding.meshes import Tiling, groups_of

_LINEAR = {
    f"stablehlo.{name}"
    for name in "add broadcast_in_dim concatenate negate reshape slice subtract transpose".split()
} | {"sdy.sharding_constraint", "@Sharding"}
_REDUCTIONS = ("stablehlo.all_reduce", "stablehlo.reduce_scatter")


def check_only_summed(argument: Value, tiling: Tiling, results: Sequence[Tiling]) -> None:
    """Raises unless `argument` reaches only linear ops before it is summed or returned unreduced.

    `tiling` is that of `argument`, and `results` are those of the shard_map's results.
    """
    if tiling.reduction != "add":
        raise ValueError(f"an operand is an unreduced {tiling.reduction}")
    pending, seen = [argument], set[Value]()
    while pending:
        if (value := pending.pop()) in seen:
            continue
        seen.add(value)
        for use in value.uses:
            op, position = use.owner.operation, use.operand_number
            if key_of(op) in _LINEAR:
                pending += op.results
            elif op.name == "func.call" and (callee := Symbols().lookup(op, *callee_names(op))):
                pending += [block.arguments[position] for block in blocks(callee)[:1]]
            elif op.name == "sdy.return" and op.block == ir.BlockArgument(argument).owner:
                result = results[position]
                if result.reduction != "add" or not _contain(result.unreduced_groups, tiling):
                    raise ValueError("an unreduced operand is returned as if it had been summed")
            elif not (_is_sum(op) and _contain(groups_of(op, tiling.tiles.size), tiling)):
                raise ValueError(f"an unreduced operand reaches {key_of(op)} before it is summed")


def _is_sum(op: ir.Operation) -> bool:
    if op.name not in _REDUCTIONS:
        return False
    body = blocks(op)[0]
    first, *others = (inner.operation for inner in body.operations)
    is_add = first.name == "stablehlo.add" and set(first.operands) == set(body.arguments)
    return is_add and len(others) == 1 and list(others[0].operands) == [first.result]


def _contain(groups: Sequence[Sequence[int]], tiling: Tiling) -> bool:
    """Whether each of the tiling's unreduced groups lies within one of `groups`."""
    group_of = {device: i for i, group in enumerate(groups) for device in group}
    return bool(groups) and all(
        len({group_of.get(device) for device in terms}) == 1 for terms in tiling.unreduced_groups
    )
