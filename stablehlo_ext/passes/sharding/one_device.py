"""Collectives in a program that runs on one device."""

from __future__ import annotations

from stablehlo_ext._bindings import Value, ir
from stablehlo_ext.attributes.literals import named_attribute, to_numpy
from stablehlo_ext.ops.shape_operands import constant
from stablehlo_ext.passes.base import PassOptions, RewritePass
from stablehlo_ext.passes.driver import Rewrites
from stablehlo_ext.passes.editing import ints_attr
from stablehlo_ext.passes.sharding.collectives import COLLECTIVES
from stablehlo_ext.passes.sharding.meshes import groups_of
from stablehlo_ext.passes.tensor_rewrites import on_tensors
from stablehlo_ext.tensor.tensor import Tensor, full

DEVICE_COUNTS = ("mhlo.num_replicas", "mhlo.num_partitions")


def device_counts(module: ir.Module) -> list[int | None]:
    """How many replicas and partitions the module says that it has."""
    return [getattr(named_attribute(module.operation, n), "value", None) for n in DEVICE_COUNTS]


def _alone(op: ir.Operation) -> list[Value] | None:
    """A collective whose groups hold only device 0 returns its operands."""
    listed = op.attributes["replica_groups"]
    groups = (
        to_numpy(listed).tolist() if isinstance(listed, ir.DenseElementsAttr) else groups_of(op, 1)
    )
    return None if any(device > 0 for group in groups for device in group) else list(op.operands)


def _permute(op: ir.Operation, x: Tensor) -> list[Tensor] | None:
    pairs = ints_attr(op, "source_target_pairs")
    return None if any(pairs) else [x if pairs else full(x.shape, 0, x.dtype)]


ONE_DEVICE: Rewrites = {
    **dict.fromkeys([*COLLECTIVES, "stablehlo.cross-replica-sum"], _alone),
    "stablehlo.collective_permute": on_tensors(_permute),
    "stablehlo.partition_id": lambda _: [constant(0, "uint32")],
    "stablehlo.replica_id": lambda _: [constant(0, "uint32")],
}


def _rewrites(module: ir.Module, options: PassOptions) -> Rewrites:
    """Has rewrites only for a module that runs on one device. JAX's modules say so themselves."""
    allowed = {1, None} if options.assumes_one_device else {1}
    return ONE_DEVICE if set(device_counts(module)) <= allowed else {}


FOLD_COLLECTIVES = RewritePass(
    "fold-collectives",
    "Folds the collectives of a module that says it runs on one device.",
    _rewrites,
)
