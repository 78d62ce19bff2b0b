"""Removing the ops and attributes that only say on which devices data lives."""

from __future__ import annotations

from stablehlo_ext._bindings import ir
from stablehlo_ext.core.operations import find_ops, key_of
from stablehlo_ext.passes.base import ModulePass, PassOptions, RewritePass
from stablehlo_ext.passes.editing import remove_attributes
from stablehlo_ext.passes.entry_function import without_keys
from stablehlo_ext.passes.sharding.hints import HINTS, SHARDING_ATTRIBUTES
from stablehlo_ext.passes.sharding.one_device import ONE_DEVICE
from stablehlo_ext.passes.sharding.shard_map import MARKERS

DROP_SHARDING_HINTS = RewritePass(
    "drop-sharding-hints",
    "Removes sharding and placement hints, and Shardy's ops on whole tensors.",
    HINTS,
)


def _drop_unused_annotations(module: ir.Module, options: PassOptions) -> ir.Module | None:
    """Drops the annotations, unless an op that stays still needs its mesh."""
    keys = set(map(key_of, find_ops(module.operation))) - {"sdy.mesh"}
    if any(key.startswith("sdy.") or key in (*HINTS, *MARKERS) for key in keys):
        return None
    drop_annotations(module)
    return module


DROP_SHARDINGS = ModulePass(
    "drop-shardings",
    "Removes meshes and sharding attributes that no op needs.",
    _drop_unused_annotations,
)


def drop_annotations(module: ir.Module) -> None:
    """Removes all meshes and sharding attributes from `module`, in place."""
    ops = find_ops(module.operation)
    is_for_several = any(op.name in ONE_DEVICE for op in ops)
    for op in ops:
        if op.name == "sdy.mesh":
            op.erase()
            continue
        remove_attributes(op, SHARDING_ATTRIBUTES)
        for key in ("arg_attrs", "res_attrs") if op.name == "func.func" else ():
            if key in op.attributes:
                dicts = [ir.DictAttr(entry) for entry in ir.ArrayAttr(op.attributes[key])]
                op.attributes[key] = ir.ArrayAttr.get(
                    [without_keys(n, SHARDING_ATTRIBUTES) for n in dicts]
                )
    if "mhlo.num_partitions" in module.operation.attributes and not is_for_several:
        one = ir.IntegerAttr.get(ir.IntegerType.get_signless(32), 1)
        module.operation.attributes["mhlo.num_partitions"] = one
