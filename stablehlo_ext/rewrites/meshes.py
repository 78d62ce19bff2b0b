"""Which part of a tensor each device holds, and which devices talk to each other."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import ir, stablehlo
from stablehlo_ext.attributes.literals import named_attribute, to_numpy
from stablehlo_ext.ops.arrays import concatenate, window
from stablehlo_ext.ops.symbols import Symbols
from stablehlo_ext.ops.tensor import Tensor, as_tensor, elementwise


class Mesh(NamedTuple):
    names: list[str]
    devices: NDArray[np.int64]  # With a dimension for each name.

    @classmethod
    def read(cls, reference: ir.Attribute, user: ir.Operation) -> Mesh:
        if isinstance(reference, ir.FlatSymbolRefAttr):
            if (found := Symbols().lookup(user, reference.value)) is None:
                raise ValueError(f"the mesh {reference} is not defined")
            reference = found.attributes["mesh"]
        sdy = _bindings.sdy()
        mesh = sdy.MeshAttr(reference)
        axes = [sdy.MeshAxisAttr(axis) for axis in mesh.axes]
        sizes = [axis.size for axis in axes]
        devices = list(mesh.device_ids) or range(math.prod(sizes))
        return cls([axis.name for axis in axes], np.array(devices).reshape(sizes))

    def tiles(self, names: Sequence[Sequence[str]]) -> NDArray[np.int64]:
        """The devices, with a dimension for each list of axes after one for all other axes."""
        named = [self.names.index(name) for group in names for name in group]
        order = [i for i in range(self.devices.ndim) if i not in named] + named
        sizes = [
            math.prod(self.devices.shape[self.names.index(n)] for n in group) for group in names
        ]
        return self.devices.transpose(order).reshape(-1, *sizes)


def axis_names(references: Sequence[Any]) -> list[str]:
    if any(axis.sub_axis_info is not None for axis in references):
        raise ValueError("it names a part of a mesh axis")
    return [axis.name for axis in references]


def manual_tiles(op: ir.Operation, key: str) -> list[NDArray[np.int64]]:
    """The tiles of each operand or result of an `sdy.manual_computation`."""
    sdy, found = _bindings.sdy(), []
    manual = [
        ir.StringAttr(axis).value if not isinstance(axis, str) else axis
        for axis in _items(sdy.ManualAxesAttr(op.attributes["manual_axes"]))
    ]
    for sharding in map(
        sdy.TensorShardingAttr, sdy.TensorShardingPerValueAttr(op.attributes[key]).shardings
    ):
        if getattr(sharding, "unreduced_axes", None):
            raise ValueError("it has unreduced axes")
        axes = [
            map(sdy.AxisRefAttr, sdy.DimensionShardingAttr(d).axes)
            for d in sharding.dimension_shardings
        ]
        names = [[name for name in axis_names(list(group)) if name in manual] for group in axes]
        found.append(Mesh.read(sharding.mesh_or_ref, op).tiles(names))
    return found


def _items(attribute: Any) -> list[Any]:
    return [attribute[i] for i in range(len(attribute))]


def hlo_tiles(op: ir.Operation | None, rank: int, count: int) -> NDArray[np.int64]:
    """The same, from an op's `mhlo.sharding`. Without one, each of `count` devices has it all."""
    text = None if op is None else named_attribute(op, "mhlo.sharding")
    if text is None or "manual" in text.value:
        raise ValueError("it has no sharding, or is inside another shard_map")
    sharding = _bindings.parse_hlo_sharding(text.value)
    if sharding.is_replicated():
        return np.arange(count).reshape(count, *[1] * rank)
    sizes = sharding.tile_assignment_dimensions()[:rank]
    return np.moveaxis(np.array(sharding.tile_assignment_devices()).reshape(*sizes, -1), -1, 0)


def groups_of(op: ir.Operation, count: int) -> list[list[int]]:
    """The groups of devices within which a collective works."""
    channel = named_attribute(op, "channel_handle")
    if channel is None or stablehlo.ChannelHandle(channel).handle <= 0:
        return [[device] for device in range(count)]  # Across replicas, of which there is one.
    given = op.attributes["replica_groups"]
    if not isinstance(given, ir.DenseElementsAttr):
        by_axes = getattr(stablehlo, "ReplicaGroupMeshAxesAttr")(given)  # noqa: B009  (It is new.)
        names = axis_names([getattr(stablehlo, "AxisRefAttr")(axis) for axis in by_axes.axes])  # noqa: B009
        return list(Mesh.read(by_axes.mesh, op).tiles([names]).tolist())
    by_partition = (
        op.name.endswith(("all_to_all", "broadcast")) or "use_global_device_ids" in op.attributes
    )
    groups = [[device for device in group if device >= 0] for group in to_numpy(given).tolist()]
    return groups if groups and by_partition else [list(range(count))]


def part(x: Tensor, axis: int, index: int, count: int) -> Tensor:
    if count == 1:
        return x
    size = x.shape[axis]
    size = (
        size // count
        if isinstance(size, int)
        else elementwise("divide", size, as_tensor(count, np.int32))
    )
    return window(x, axis, index * size, size)


def tile_of(x: Tensor, position: Sequence[int], counts: Sequence[int]) -> Tensor:
    for axis, (index, count) in enumerate(zip(position, counts, strict=True)):
        x = part(x, axis, index, count)
    return x


def assembled(tiles: NDArray[Any], held: Sequence[Tensor], axis: int = 0) -> Tensor:
    """The whole tensor, from the part that each device in `tiles` holds."""
    if not np.ndim(tiles):
        return held[int(tiles)]
    parts = [assembled(row, held, axis + 1) for row in tiles]
    return parts[0] if len(parts) == 1 else concatenate(parts, axis)
