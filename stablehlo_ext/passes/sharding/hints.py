"""Rewrites for the ops that only say where data lives, and for Shardy's other whole-tensor ops."""

from __future__ import annotations

from stablehlo_ext._bindings import Value, ir
from stablehlo_ext.core.operations import blocks
from stablehlo_ext.ops.functions import inline_block
from stablehlo_ext.passes.driver import Rewrites
from stablehlo_ext.passes.editing import recreate_as

SHARDING_ATTRIBUTES = ("sdy.sharding", "mhlo.sharding", "sdy.sharding_rule")
# Shardy's collectives belong here because their types are those of whole tensors: they move tiles
# between devices and leave the value alone. An unreduced tensor stands for the sum of its terms.
_IDENTITIES = """
    sdy.sharding_constraint sdy.reshard sdy.propagation_barrier sdy.data_flow_edge
    sdy.func_data_flow_edge sdy.all_gather sdy.all_reduce sdy.all_slice sdy.all_to_all
    sdy.collective_permute sdy.reduce_scatter sdy.replicated_to_unreduced sdy.sharded_to_unreduced
    @Sharding @LayoutConstraint @annotate_device_placement @MoveToHost @MoveToDevice
    @xla.sdy.FuncResultSharding @xla.sdy.PropagationBarrier
""".split()


def _operands(op: ir.Operation) -> list[Value] | None:
    return list(op.operands) if len(op.operands) == len(op.results) else None


def _sharding_group(op: ir.Operation) -> list[Value]:
    """As a custom call that has passed through HLO, it has an empty tuple for a result."""
    return [ir.Operation.create("stablehlo.tuple", [result.type]).result for result in op.results]


HINTS: Rewrites = {
    **dict.fromkeys(_IDENTITIES, _operands),
    "sdy.sharding_group": _sharding_group,
    "@xla.sdy.ShardingGroup": _sharding_group,
    "sdy.constant": lambda op: recreate_as(op, "stablehlo.constant", value=op.attributes["value"]),
    "sdy.named_computation": lambda op: inline_block(blocks(op)[0], list(op.operands)),
}
