"""Taking out what only says where data lives, which leaves a program for one device."""

from __future__ import annotations

from stablehlo_ext._bindings import ir
from stablehlo_ext.core.diagnostics import place_of
from stablehlo_ext.core.operations import find_ops
from stablehlo_ext.ops.adaptor import target_or_name
from stablehlo_ext.transforms.entry import without
from stablehlo_ext.transforms.rewriting import remove_attributes, replace

# Custom calls that return their operand. Older JAX releases spell shardings this way.
HINT_TARGETS = frozenset(
    {"Sharding", "LayoutConstraint", "annotate_device_placement", "xla.sdy.FuncResultSharding"}
)
_HINT_OPS = {"sdy.sharding_constraint", "sdy.reshard", "sdy.propagation_barrier"}
# Code written for one shard, with collectives between the shards.
_MANUAL = {"sdy.manual_computation", "SPMDFullToShardShape", "xla.sdy.GlobalToLocalShape"}
_ATTRIBUTES = ("sdy.sharding", "mhlo.sharding", "sdy.sharding_rule")


def drop_hint(op: ir.Operation) -> None:
    """Erases `op` if it is only a hint, and refuses manual sharding."""
    name = target_or_name(op)
    if name in _MANUAL:
        place = place_of(op.location)
        raise ValueError(
            f"{f'{place}: ' if place else ''}cannot specialize {name}: the body of a "
            "shard_map (sdy.manual_computation) has no form for one device"
        )
    is_hint = name in _HINT_OPS or name in HINT_TARGETS
    if is_hint and len(op.operands) == len(op.results):
        replace(op, list(op.operands))
    elif name == "sdy.sharding_group" and not len(op.results):
        op.erase()


def drop_annotations(module: ir.Module) -> None:
    for op in find_ops(module.operation):
        if op.name == "sdy.mesh":
            op.erase()
            continue
        remove_attributes(op, _ATTRIBUTES)
        for key in ("arg_attrs", "res_attrs") if op.name == "func.func" else ():
            if key in op.attributes:
                notes = [ir.DictAttr(entry) for entry in ir.ArrayAttr(op.attributes[key])]
                op.attributes[key] = ir.ArrayAttr.get([without(n, _ATTRIBUTES) for n in notes])
    if "mhlo.num_partitions" in module.operation.attributes:
        one = ir.IntegerAttr.get(ir.IntegerType.get_signless(32), 1)
        module.operation.attributes["mhlo.num_partitions"] = one
