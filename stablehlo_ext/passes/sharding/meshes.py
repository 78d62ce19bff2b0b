"""Reads shardings: which tile of a tensor each device holds, and which devices form a group."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import ir, stablehlo
from stablehlo_ext.attributes.literals import named_attribute, to_numpy
from stablehlo_ext.ops.symbols import Symbols

# Device IDs. Dimension 0 runs over the copies of a tile, and the others over the tensor's tiles.
Tiles: TypeAlias = NDArray[np.int64]


class Axis(NamedTuple):
    """A mesh axis or a sub-axis. Shardy's `"a":(2)4` has `start` 2 and `stop` 2 * 4."""

    name: str
    start: int
    stop: int

    @property
    def size(self) -> int:
        return self.stop // self.start


class Tiling(NamedTuple):
    """How an operand or a result of a shard_map is spread over the devices."""

    tiles: Tiles
    # Groups of devices that each hold a partial result, and the op that would combine them.
    unreduced_groups: Sequence[Sequence[int]] = ()
    reduction: str = "add"


class Mesh(NamedTuple):
    names: list[str]
    devices: NDArray[np.int64]  # It has a dimension for each name.

    @classmethod
    def read(cls, attribute: ir.Attribute, user: ir.Operation) -> Mesh:
        """Reads a mesh attribute of Shardy or StableHLO, or the symbol that `user` refers to."""
        if isinstance(attribute, ir.FlatSymbolRefAttr):
            if (found := Symbols().lookup(user, attribute.value)) is None:
                raise ValueError(f"the mesh {attribute} is not defined")
            attribute = found.attributes["mesh"]
        dialect = _dialect_of(attribute)
        mesh = dialect.MeshAttr(attribute)
        axes = [dialect.MeshAxisAttr(axis) for axis in mesh.axes]
        sizes, ids = [axis.size for axis in axes], mesh.device_ids
        ids = to_numpy(ids).ravel().tolist() if isinstance(ids, ir.Attribute) else ids
        devices = np.array(ids or range(math.prod(sizes)))
        return cls([axis.name for axis in axes], devices.reshape(sizes))

    def axes(self, attributes: Iterable[ir.Attribute]) -> list[Axis]:
        """Reads `AxisRefAttr`s of Shardy or StableHLO."""
        axes = []
        for attribute in attributes:
            dialect = _dialect_of(attribute)
            reference = dialect.AxisRefAttr(attribute)
            start, size = 1, self.devices.shape[self.names.index(reference.name)]
            if reference.sub_axis_info is not None:
                sub_axis = dialect.SubAxisInfoAttr(reference.sub_axis_info)
                start, size = sub_axis.pre_size, sub_axis.size
            axes.append(Axis(reference.name, start, start * size))
        return axes

    def tiles(self, dimensions: Sequence[Sequence[Axis]]) -> Tiles:
        """Arranges the devices for a tensor whose dimensions are split along the given axes."""
        # A device's flat position is a number with a digit for each axis. Removing the digits
        # of the given axes leaves what tells the copies of one tile apart.
        position = np.arange(self.devices.size)
        copy, tile = position.copy(), np.zeros_like(position)
        for axis in (axis for axes in dimensions for axis in axes):
            stride = math.prod(self.devices.shape[self.names.index(axis.name) :]) // axis.stop
            digit = position // stride % axis.size
            copy, tile = copy - digit * stride, tile * axis.size + digit
        counts = [math.prod(axis.size for axis in axes) for axes in dimensions]
        return self.devices.ravel()[np.lexsort([tile, copy])].reshape(-1, *counts)

    def groups(self, axes: Sequence[Axis]) -> list[list[int]]:
        """Returns the groups of devices that differ only along `axes`."""
        return list(self.tiles([axes]).tolist())


def _dialect_of(attribute: ir.Attribute) -> Any:
    return stablehlo if str(attribute).startswith("#stablehlo") else _bindings.sdy()


def manual_tilings(op: ir.Operation, key: str) -> list[Tiling]:
    """Reads the `in_shardings` or `out_shardings` of an `sdy.manual_computation`.

    Only manual axes split a tensor. The body sees it whole along the other axes.
    """
    sdy, tilings = _bindings.sdy(), []
    for attribute in sdy.TensorShardingPerValueAttr(op.attributes[key]).shardings:
        sharding = sdy.TensorShardingAttr(attribute)
        mesh = Mesh.read(sharding.mesh_or_ref, op)
        manual = mesh.axes(_manual_axes(op)) if mesh.names else []
        dimensions = [
            _overlap(mesh.axes(sdy.DimensionShardingAttr(dimension).axes), manual)
            for dimension in sharding.dimension_shardings
        ]
        unreduced = _overlap(mesh.axes(sharding.unreduced_axes), manual)
        groups = mesh.groups(unreduced) if unreduced else []
        tilings.append(Tiling(mesh.tiles(dimensions), groups, _reduction(sharding)))
    return tilings


def _manual_axes(op: ir.Operation) -> list[ir.Attribute]:
    """The bindings' `ManualAxesAttr` drops sub-axes, so the list is parsed as a sharding's."""
    axes = str(op.attributes["manual_axes"]).removeprefix("#sdy<manual_axes").removesuffix(">")
    sharding = _bindings.sdy().TensorShardingAttr(
        ir.Attribute.parse(f"#sdy.sharding<@mesh, [{axes}]>")
    )
    return list(_bindings.sdy().DimensionShardingAttr(sharding.dimension_shardings[0]).axes)


def _overlap(axes: Sequence[Axis], manual: Sequence[Axis]) -> list[Axis]:
    """Returns the parts of `axes` that lie in `manual`, from major to minor."""
    parts = [
        Axis(axis.name, max(axis.start, other.start), min(axis.stop, other.stop))
        for axis in axes
        for other in sorted(manual)
        if other.name == axis.name
    ]
    return [part for part in parts if part.start < part.stop]


def _reduction(sharding: Any) -> str:
    """Returns the StableHLO op for a sharding's unreduced axes. Older Shardy has only sums."""
    kind = getattr(getattr(sharding, "reduction_op", None), "name", "SUM")
    return {"SUM": "add", "MAX": "maximum", "MIN": "minimum"}[kind]


def hlo_tiles(op: ir.Operation | None, rank: int, count: int) -> Tiles:
    """Reads the `mhlo.sharding` of `op`, for a tensor of `rank` on `count` devices."""
    text = None if op is None else named_attribute(op, "mhlo.sharding")
    if text is None or "manual" in text.value:
        raise ValueError("it has no sharding, or is inside another shard_map")
    sharding = _bindings.parse_hlo_sharding(text.value)
    if sharding.is_replicated():
        return np.arange(count).reshape(count, *[1] * rank)
    sizes = sharding.tile_assignment_dimensions()[:rank]
    return np.moveaxis(np.array(sharding.tile_assignment_devices()).reshape(*sizes, -1), -1, 0)


def groups_of(op: ir.Operation, count: int) -> list[list[int]]:
    """Returns the groups of devices in which the collective `op` works, of `count` devices."""
    channel = named_attribute(op, "channel_handle")
    if channel is None or stablehlo.ChannelHandle(channel).handle <= 0:
        return [[device] for device in range(count)]  # It works across replicas, and there is one.
    listed = op.attributes["replica_groups"]
    if not isinstance(listed, ir.DenseElementsAttr):
        by_axes = _dialect_of(listed).ReplicaGroupMeshAxesAttr(listed)
        mesh = Mesh.read(by_axes.mesh, op)
        return mesh.groups(mesh.axes(by_axes.axes))
    by_partition = (
        op.name.endswith(("all_to_all", "broadcast")) or "use_global_device_ids" in op.attributes
    )
    groups = [[device for device in group if device >= 0] for group in to_numpy(listed).tolist()]
    return groups if groups and by_partition else [list(range(count))]
