"""Collectives in a program that runs on one device."""

from __future__ import annotations

from stablehlo_ext._bindings import Value, ir
from stablehlo_ext.attributes.literals import named_attribute, to_numpy
from stablehlo_ext.ops.sizes import constant
from stablehlo_ext.ops.tensor import Tensor, full
from stablehlo_ext.rewrites.collectives import COLLECTIVES
from stablehlo_ext.rewrites.driver import Rewrites, numbers, on_tensors
from stablehlo_ext.rewrites.meshes import groups_of

DEVICE_COUNTS = ("mhlo.num_replicas", "mhlo.num_partitions")


def device_counts(module: ir.Module) -> list[int | None]:
    """How many replicas and partitions the module says that it has."""
    return [getattr(named_attribute(module.operation, n), "value", None) for n in DEVICE_COUNTS]


def _alone(op: ir.Operation) -> list[Value] | None:
    listed = op.attributes["replica_groups"]
    groups = (
        to_numpy(listed).tolist() if isinstance(listed, ir.DenseElementsAttr) else groups_of(op, 1)
    )
    return None if any(device > 0 for group in groups for device in group) else list(op.operands)


def _permute(op: ir.Operation, x: Tensor) -> list[Tensor] | None:
    pairs = numbers(op, "source_target_pairs")
    return None if any(pairs) else [x if pairs else full(x.shape, 0, x.dtype)]


ONE_DEVICE: Rewrites = {
    **dict.fromkeys([*COLLECTIVES, "stablehlo.cross_replica_sum"], _alone),
    "stablehlo.collective_permute": on_tensors(_permute),
    "stablehlo.partition_id": lambda _: [constant(0, "uint32")],
    "stablehlo.replica_id": lambda _: [constant(0, "uint32")],
}


def one_device_rules(module: ir.Module) -> Rewrites:
    """Those rules, if the module says that it is for one device, as JAX's do."""
    return ONE_DEVICE if device_counts(module) == [1, 1] else {}
