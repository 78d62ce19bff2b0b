"""Taking out what only says where data lives, which leaves a program for one device."""

from __future__ import annotations

from typing import NoReturn

from stablehlo_ext._bindings import Value, ir
from stablehlo_ext.core.diagnostics import error_at
from stablehlo_ext.core.operations import find_ops, key_of
from stablehlo_ext.rewrites.driver import Rewrites, remove_attributes
from stablehlo_ext.rewrites.entry import without
from stablehlo_ext.rewrites.one_device import ONE_DEVICE
from stablehlo_ext.rewrites.shard_map import MARKERS

# These return their operands. Older JAX releases spell them as custom calls.
_HINTS = (
    "sdy.sharding_constraint sdy.reshard sdy.propagation_barrier @Sharding @LayoutConstraint "
    "@annotate_device_placement @xla.sdy.FuncResultSharding"
)
_ATTRIBUTES = ("sdy.sharding", "mhlo.sharding", "sdy.sharding_rule")


def _operands(op: ir.Operation) -> list[Value] | None:
    return list(op.operands) if len(op.operands) == len(op.results) else None


def _refuse(op: ir.Operation) -> NoReturn:
    cause = "this spelling of shard_map is not read; export it again"
    raise error_at(op, "specialize", f"cannot specialize {key_of(op).lstrip('@')}: {cause}")


HINTS: Rewrites = {**dict.fromkeys(_HINTS.split(), _operands), "sdy.sharding_group": lambda _: []}
REFUSED: Rewrites = {"@xla.sdy.GlobalToLocalShape": _refuse}


def drop_unused_annotations(module: ir.Module) -> None:
    """Drops them unless some op that was kept still needs its mesh."""
    keys = set(map(key_of, find_ops(module.operation))) - {"sdy.mesh"}
    if not any(
        key.startswith("sdy.") or key in HINTS or key in (*REFUSED, *MARKERS) for key in keys
    ):
        drop_annotations(module)


def drop_annotations(module: ir.Module) -> None:
    ops = find_ops(module.operation)
    is_for_several = any(op.name in ONE_DEVICE for op in ops)
    for op in ops:
        if op.name == "sdy.mesh":
            op.erase()
            continue
        remove_attributes(op, _ATTRIBUTES)
        for key in ("arg_attrs", "res_attrs") if op.name == "func.func" else ():
            if key in op.attributes:
                notes = [ir.DictAttr(entry) for entry in ir.ArrayAttr(op.attributes[key])]
                op.attributes[key] = ir.ArrayAttr.get([without(n, _ATTRIBUTES) for n in notes])
    if "mhlo.num_partitions" in module.operation.attributes and not is_for_several:
        one = ir.IntegerAttr.get(ir.IntegerType.get_signless(32), 1)
        module.operation.attributes["mhlo.num_partitions"] = one
