"""Emits the ops of a shard_map once for each device, and its collectives as ordinary ops."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from stablehlo_ext._bindings import Value, defining_op, ir, stablehlo
from stablehlo_ext.attributes.literals import named_attribute, to_numpy
from stablehlo_ext.core.dataflow import clone
from stablehlo_ext.core.operations import blocks, find_ops, key_of, terminator
from stablehlo_ext.ops.shape_operands import cast, constant
from stablehlo_ext.ops.symbols import Symbols, callee_names
from stablehlo_ext.passes.sharding import meshes
from stablehlo_ext.passes.sharding.collectives import COLLECTIVES
from stablehlo_ext.passes.sharding.meshes import Tiling
from stablehlo_ext.passes.sharding.round_trip import MANUAL
from stablehlo_ext.passes.sharding.tiles import join_tiles, tile_of
from stablehlo_ext.passes.sharding.unreduced import check_only_summed
from stablehlo_ext.tensor.tensor import Tensor, elementwise, full, refine_shape
from stablehlo_ext.types.dims import shape

# One value for each device.
PerDevice: TypeAlias = list[Value]

# The calls with which GSPMD, which came before Shardy, enters and leaves a shard_map.
_TO_SHARD, _TO_FULL = GSPMD_MARKERS = ("@SPMDFullToShardShape", "@SPMDShardToFullShape")
_PERMUTE = "stablehlo.collective_permute"
_PARTITION_ID, _REPLICA_ID = "stablehlo.partition_id", "stablehlo.replica_id"
_DEPENDS_ON_DEVICE = {*COLLECTIVES, *GSPMD_MARKERS, MANUAL, _PERMUTE, _PARTITION_ID, _REPLICA_ID}
_CALLS = ("func.call", "stablehlo.composite")


def reached_from(op: ir.Operation) -> list[ir.Operation]:
    """Returns the ops inside `op`, and inside the functions that it calls."""
    symbols, pending, seen, found = Symbols(), [op], {op}, []
    while pending:
        inside = find_ops(pending.pop())
        found += inside[:-1]
        for call in (x for x in inside if x.name in _CALLS):
            if error := symbols.callee_error(call, *callee_names(call)):
                raise ValueError(error)
            if (callee := symbols.lookup(call, *callee_names(call))) and callee not in seen:
                seen.add(callee)
                pending.append(callee)
    return found


def marker_tiling(op: ir.Operation, count: int) -> Tiling:
    """Reads the sharding of the whole tensor that one of `GSPMD_MARKERS` splits or joins."""
    source = defining_op(op.operands[0]) if key_of(op) == _TO_SHARD else op
    return Tiling(meshes.hlo_tiles(source, len(shape(op.result)), count))


class Unroller:
    """Emits ops for `count` devices at the insertion point, and maps each value to its copies."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._values: dict[Value, PerDevice] = {}

    def lookup(self, value: Value) -> PerDevice:
        """Returns `value` on each device. One from outside the shard_map is the same on all."""
        return self._values.get(value) or [value] * self._count

    def emit(self, op: ir.Operation) -> None:
        """Emits `op` for all devices, and records its results."""
        with op.location:
            for result, values in zip(op.results, self.results(op), strict=True):
                self._bind(result, values)

    def _bind(self, original: Value, values: PerDevice) -> None:
        casts = {value: cast(value, original.type) for value in dict.fromkeys(values)}
        self._values[original] = [casts[value] for value in values]

    def _emit_block(self, block: ir.Block, arguments: Sequence[PerDevice]) -> list[PerDevice]:
        for argument, values in zip(block.arguments, arguments, strict=True):
            self._bind(argument, values)
        for op in [op.operation for op in block.operations][:-1]:
            self.emit(op)
        return [self.lookup(value) for value in terminator(block).operands]

    def results(self, op: ir.Operation) -> list[PerDevice]:
        """Emits `op` for all devices, and returns its results."""
        key, operands = key_of(op), [self.lookup(value) for value in op.operands]
        if _DEPENDS_ON_DEVICE.isdisjoint([key, *map(key_of, reached_from(op))]):
            return self._copies(op)
        if key in COLLECTIVES:
            return [self._collective(op, values) for values in operands]
        if key == MANUAL:
            return self._manual_computation(op, operands)
        if key == _TO_SHARD:
            return [self._split(operands[0], marker_tiling(op, self._count))]
        if key == _TO_FULL:
            return [self._join(operands[0], marker_tiling(op, self._count))]
        if key == _PERMUTE:
            return [self._permute(op, operands[0])]
        if key == _PARTITION_ID:
            return [[constant(device, np.uint32) for device in range(self._count)]]
        if key == _REPLICA_ID:
            return [[constant(0, np.uint32)] * self._count]
        if key in _CALLS:
            callee = Symbols().lookup(op, *callee_names(op)) or op
            return self._emit_block(blocks(callee)[0], operands)
        if key == "sdy.named_computation":
            return self._emit_block(blocks(op)[0], operands)
        if key == "stablehlo.while":
            return self._while(op, operands)
        if key in ("stablehlo.if", "stablehlo.case"):
            return self._branches(op, operands[0])
        raise ValueError(f"devices talk to each other inside its {op.name}")

    def _copies(self, op: ir.Operation) -> list[PerDevice]:
        """Emits an op that each device runs alone. Devices with the same inputs share one copy."""
        used = [v for inner in find_ops(op) for v in inner.operands if v in self._values]
        has_effect = (
            getattr(named_attribute(op, "has_side_effect"), "value", False)
            or op.name == "stablehlo.rng"
        )
        by_inputs: dict[Any, ir.Operation] = {}
        copies = []
        for device in range(self._count):
            mapping = {value: self._values[value][device] for value in used}
            inputs = (device if has_effect else None, *mapping.values())
            if inputs not in by_inputs:
                by_inputs[inputs] = clone(op, mapping)
            copies.append(by_inputs[inputs])
        return [[copy.results[i] for copy in copies] for i in range(len(op.results))]

    def _collective(self, op: ir.Operation, operand: PerDevice) -> PerDevice:
        groups = meshes.groups_of(op, self._count)
        if sorted(device for group in groups for device in group) != list(range(self._count)):
            raise ValueError(f"the groups of its {op.name} are not those of {self._count} devices")
        by_device: dict[int, Value] = {}
        for group in groups:
            results = COLLECTIVES[op.name](op, [Tensor(operand[device]) for device in group])
            by_device.update(zip(group, (x.value for x in results), strict=True))
        return [by_device[device] for device in range(self._count)]

    def _permute(self, op: ir.Operation, operand: PerDevice) -> PerDevice:
        pairs = to_numpy(op.attributes["source_target_pairs"]).tolist()
        sources, zeros = {target: source for source, target in pairs}, _zeros_like(operand[0])
        return [operand[sources[d]] if d in sources else zeros for d in range(self._count)]

    def _manual_computation(self, op: ir.Operation, operands: list[PerDevice]) -> list[PerDevice]:
        inputs, outputs = (meshes.manual_tilings(op, k) for k in ("in_shardings", "out_shardings"))
        body = blocks(op)[0]
        for argument, tiling in zip(body.arguments, inputs, strict=True):
            if tiling.unreduced_groups:
                check_only_summed(argument, tiling, outputs)
        results = self._emit_block(body, list(map(self._split, operands, inputs)))
        return list(map(self._join, results, outputs))

    def _split(self, wholes: PerDevice, tiling: Tiling) -> PerDevice:
        """Gives each device its tile. Of an unreduced group, all but the first get zeros."""
        tiles, values = tiling.tiles, list(wholes)

        @functools.cache
        def tile(value: Value, position: tuple[int, ...]) -> Value:
            return tile_of(Tensor(value), position, tiles.shape[1:]).value

        if tiles[0].size > 1:  # Otherwise it may be a token, which is no Tensor.
            for index, device in np.ndenumerate(tiles):
                values[device] = tile(wholes[device], index[1:])
        for first, *others in tiling.unreduced_groups:
            zeros = _zeros_like(values[first])
            for other in others:
                values[other] = zeros
        return values

    def _join(self, parts: PerDevice, tiling: Tiling) -> PerDevice:
        """Gives each device the whole tensor, with its unreduced terms combined."""
        values = list(parts)
        for group in tiling.unreduced_groups:
            terms = [Tensor(parts[device]) for device in group]
            terms = [refine_shape(term, terms[0].shape) for term in terms]
            total = functools.reduce(functools.partial(elementwise, tiling.reduction), terms)
            for device in group:
                values[device] = total.value
        if tiling.tiles[0].size > 1:
            held = list(map(Tensor, values))
            for devices in tiling.tiles:
                whole = join_tiles(devices, held).value
                for device in devices.flat:
                    values[device] = whole
        return values

    def _while(self, op: ir.Operation, operands: list[PerDevice]) -> list[PerDevice]:
        """Emits one loop over all devices' state. A device that has finished keeps its state."""
        flat = [value for values in operands for value in values]
        types = [value.type for value in flat]
        loop, (cond, body) = stablehlo.WhileOp(types, flat), blocks(op)

        def unflatten(values: Any) -> list[PerDevice]:
            return [list(values)[i : i + self._count] for i in range(0, len(flat), self._count)]

        with ir.InsertionPoint(block := loop.cond.blocks.append(*types)):
            [is_running] = self._emit_block(cond, unflatten(block.arguments))
            stablehlo.return_([functools.reduce(stablehlo.or_, dict.fromkeys(is_running))])
        with ir.InsertionPoint(block := loop.body.blocks.append(*types)):
            state = unflatten(block.arguments)
            [is_running], stepped = self._emit_block(cond, state), self._emit_block(body, state)
            updated = [_select(is_running, *pair) for pair in zip(stepped, state, strict=True)]
            stablehlo.return_([value for values in updated for value in values])
        return unflatten(loop.results)

    def _branches(self, op: ir.Operation, choice: PerDevice) -> list[PerDevice]:
        """Emits every branch, since devices may take different ones. Each selects its results."""
        *others, results = (self._emit_block(block, []) for block in blocks(op))
        for number, branch in enumerate(others):
            is_taken = (
                choice
                if op.name == "stablehlo.if"
                else [(Tensor(v) == number).value for v in choice]
            )
            results = [_select(is_taken, *pair) for pair in zip(branch, results, strict=True)]
        return results


def _zeros_like(value: Value) -> Value:
    x = Tensor(value)
    return full(x.shape, 0, x.dtype).value


def _select(conditions: PerDevice, if_true: PerDevice, if_false: PerDevice) -> PerDevice:
    def choose(condition: Value, first: Value, second: Value) -> Value:
        if not isinstance(first.type, ir.RankedTensorType):
            raise ValueError(
                f"devices talk to each other in control flow that carries a {first.type}"
            )
        if first == second:
            return first
        return stablehlo.select(condition, cast(first, second.type), second)

    return list(map(choose, conditions, if_true, if_false))
