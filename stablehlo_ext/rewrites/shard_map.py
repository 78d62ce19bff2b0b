"""A shard_map as a program for one device: its body is written out for each device in turn."""

from __future__ import annotations

import functools
from collections.abc import Collection, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stablehlo_ext._bindings import Value, defining_op, ir, parent_of, stablehlo
from stablehlo_ext.attributes.literals import named_attribute, to_numpy
from stablehlo_ext.core.diagnostics import error_at
from stablehlo_ext.core.operations import CUSTOM_CALL, blocks, find_ops, key_of, terminator
from stablehlo_ext.ops.sizes import cast, constant
from stablehlo_ext.ops.symbols import Symbols, callee_names
from stablehlo_ext.ops.tensor import Tensor, full
from stablehlo_ext.rewrites import meshes
from stablehlo_ext.rewrites.collectives import COLLECTIVES
from stablehlo_ext.rewrites.driver import rewrite, run_passes
from stablehlo_ext.rewrites.entry import functions_of
from stablehlo_ext.types.dims import shape

# One value for each device.
Spread: TypeAlias = list[Value]

MANUAL = "sdy.manual_computation"
MARKERS = ("@SPMDFullToShardShape", "@SPMDShardToFullShape")  # The older spelling.
_PERMUTE, _PARTITION_ID = "stablehlo.collective_permute", "stablehlo.partition_id"
_DEPENDS_ON_DEVICE = {
    *COLLECTIVES,
    *MARKERS,
    MANUAL,
    _PERMUTE,
    _PARTITION_ID,
    "stablehlo.replica_id",
}
_CALLS = ("func.call", "stablehlo.composite")


def unshard(module: ir.Module, keep: Collection[str] = ()) -> None:
    """Rewrites each shard_map in `module`, other than the spellings in `keep`."""
    found = [
        op
        for op in find_ops(module.operation, {MANUAL, CUSTOM_CALL})
        if key_of(op) in (MANUAL, *MARKERS)
    ]
    found = [op for op in found if key_of(op).lstrip("@") not in keep]
    if not found:
        return
    # One shard_map inside another is written out with the outer one.
    inner = {op for outer in found if outer.name == MANUAL for op in _reached_from(outer)}
    names = {op.name for op in found}  # Read now: the rewrite erases these ops.
    if MANUAL in names:
        rewrite(module, {MANUAL: lambda op: None if op in inner else _outermost(op)})
    for function in functions_of(module) if CUSTOM_CALL in names else ():
        if markers := [op for op in find_ops(function) if key_of(op) in MARKERS]:
            _write_out_function(function, markers)
    run_passes(module, "symbol-dce")


def _reached_from(op: ir.Operation) -> list[ir.Operation]:
    """The ops inside `op`, and inside the functions that it calls."""
    symbols, pending, seen, found = Symbols(), [op], {op}, []
    while pending:
        inside = find_ops(pending.pop())
        found += inside[:-1]
        for call in (x for x in inside if x.name in _CALLS):
            if fault := symbols.fault(call, *callee_names(call)):
                raise ValueError(fault)
            if (callee := symbols.lookup(call, *callee_names(call))) and callee not in seen:
                seen.add(callee)
                pending.append(callee)
    return found


def _outermost(op: ir.Operation) -> list[Value]:
    try:
        tiles = meshes.manual_tiles(op, "in_shardings") + meshes.manual_tiles(op, "out_shardings")
        devices = _Devices(max((int(t.max()) + 1 for t in tiles), default=1))
        return [spread[0] for spread in devices.results(op)]
    except (ValueError, TypeError) as error:
        raise error_at(
            op, "specialize", f"cannot write out this {MANUAL} for one device: {error}"
        ) from error


def _write_out_function(function: ir.Operation, markers: list[ir.Operation]) -> None:
    [body] = blocks(function)
    old, last = [op.operation for op in body.operations][:-1], terminator(body)
    try:
        partitions = named_attribute(parent_of(function) or function, "mhlo.num_partitions")
        count = max(getattr(partitions, "value", 1), *[_marker_tiles(op, 1).size for op in markers])
        devices = _Devices(count)
        with function.location, ir.InsertionPoint(old[0]):
            for op in old:
                devices.write(op)
    except (ValueError, TypeError) as error:
        raise error_at(
            markers[0], "specialize", f"cannot write out this shard_map for one device: {error}"
        ) from error
    for i, value in enumerate(last.operands):
        last.operands[i] = devices.of(value)[0]
    for op in reversed(old):
        op.erase()


def _marker_tiles(op: ir.Operation, count: int) -> NDArray[np.int64]:
    source = defining_op(op.operands[0]) if key_of(op) == MARKERS[0] else op
    return meshes.hlo_tiles(source, len(shape(op.result)), count)


class _Devices:
    """Writes ops out at the insertion point, and knows what each value is on each device."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._values: dict[Value, Spread] = {}

    def of(self, value: Value) -> Spread:
        return self._values.get(value) or [value] * self._count

    def write(self, op: ir.Operation) -> None:
        with op.location:
            for result, spread in zip(op.results, self.results(op), strict=True):
                fitted = {value: cast(value, result.type) for value in dict.fromkeys(spread)}
                self._values[result] = [fitted[value] for value in spread]

    def run(self, block: ir.Block, arguments: Sequence[Spread]) -> list[Spread]:
        for argument, spread in zip(block.arguments, arguments, strict=True):
            fitted = {value: cast(value, argument.type) for value in dict.fromkeys(spread)}
            self._values[argument] = [fitted[value] for value in spread]
        for op in [op.operation for op in block.operations][:-1]:
            self.write(op)
        return [self.of(value) for value in terminator(block).operands]

    def results(self, op: ir.Operation) -> list[Spread]:
        key, given = key_of(op), [self.of(value) for value in op.operands]
        if key not in _DEPENDS_ON_DEVICE and _DEPENDS_ON_DEVICE.isdisjoint(
            map(key_of, _reached_from(op))
        ):
            return self._copies(op)
        if key in COLLECTIVES:
            return [self._collective(op, spread) for spread in given]
        if key == MANUAL:
            parts = map(self._split, given, meshes.manual_tiles(op, "in_shardings"))
            results = self.run(blocks(op)[0], list(parts))
            return list(map(self._joined, results, meshes.manual_tiles(op, "out_shardings")))
        if key in MARKERS:
            return [
                (self._split if key == MARKERS[0] else self._joined)(
                    given[0], _marker_tiles(op, self._count)
                )
            ]
        if key == _PERMUTE:
            senders = {to: by for by, to in to_numpy(op.attributes["source_target_pairs"]).tolist()}
            nothing = Tensor(given[0][0])
            zeros = full(nothing.shape, 0, nothing.dtype).value
            return [[given[0][senders[d]] if d in senders else zeros for d in range(self._count)]]
        if key in (_PARTITION_ID, "stablehlo.replica_id"):
            return [[constant(d * (key == _PARTITION_ID), np.uint32) for d in range(self._count)]]
        if key in _CALLS:
            return self.run(blocks(Symbols().lookup(op, *callee_names(op)) or op)[0], given)
        if key == "stablehlo.while":
            return self._while(op, given)
        if key in ("stablehlo.if", "stablehlo.case"):
            return self._branches(op, given[0])
        raise ValueError(f"devices talk to each other inside its {op.name}")

    def _copies(self, op: ir.Operation) -> list[Spread]:
        """An op that each device runs alone. Devices with the same inputs share one copy."""
        used = [v for inner in find_ops(op) for v in inner.operands if v in self._values]
        has_effect = (
            getattr(named_attribute(op, "has_side_effect"), "value", False)
            or op.name == "stablehlo.rng"
        )
        made: dict[Any, ir.Operation] = {}
        copies = []
        for device in range(self._count):
            inputs = (device * has_effect, *[self._values[value][device] for value in used])
            if inputs not in made:
                made[inputs] = op.clone().operation
                for inner in find_ops(made[inputs]):
                    for i, value in enumerate(inner.operands):
                        inner.operands[i] = self.of(value)[device]
            copies.append(made[inputs])
        return [[copy.results[i] for copy in copies] for i in range(len(op.results))]

    def _collective(self, op: ir.Operation, given: Spread) -> Spread:
        found: dict[int, Value] = {}
        for group in meshes.groups_of(op, self._count):
            results = COLLECTIVES[op.name](op, [Tensor(given[device]) for device in group])
            found.update(zip(group, (x.value for x in results), strict=True))
        if sorted(found) != list(range(self._count)):
            raise ValueError(f"the groups of its {op.name} are not those of {self._count} devices")
        return [found[device] for device in range(self._count)]

    def _split(self, given: Spread, tiles: NDArray[np.int64]) -> Spread:
        @functools.cache
        def tile(value: Value, position: tuple[int, ...]) -> Value:
            return meshes.tile_of(Tensor(value), position, tiles.shape[1:]).value

        if tiles[0].size == 1:  # It may be a token.
            return given
        positions = {int(device): index[1:] for index, device in np.ndenumerate(tiles)}
        return [tile(value, positions[device]) for device, value in enumerate(given)]

    def _joined(self, given: Spread, tiles: NDArray[np.int64]) -> Spread:
        if tiles[0].size == 1:
            return given
        held, whole = list(map(Tensor, given)), list(given)
        for group in tiles:
            value = meshes.assembled(group, held).value
            for device in group.flat:
                whole[device] = value
        return whole

    def _while(self, op: ir.Operation, given: list[Spread]) -> list[Spread]:
        """One loop with every device's state. A device that has finished keeps its own."""
        flat = [value for spread in given for value in spread]
        loop, (cond, body) = stablehlo.WhileOp([v.type for v in flat], flat), blocks(op)

        def spreads(values: Any) -> list[Spread]:
            return [list(values)[i : i + self._count] for i in range(0, len(flat), self._count)]

        with ir.InsertionPoint(block := loop.cond.blocks.append(*[v.type for v in flat])):
            [go_on] = self.run(cond, spreads(block.arguments))
            stablehlo.return_([functools.reduce(stablehlo.or_, dict.fromkeys(go_on))])
        with ir.InsertionPoint(block := loop.body.blocks.append(*[v.type for v in flat])):
            state = spreads(block.arguments)
            [go_on], stepped = self.run(cond, state), self.run(body, state)
            stablehlo.return_(
                [
                    v
                    for new, old in zip(stepped, state, strict=True)
                    for v in _chosen(go_on, new, old)
                ]
            )
        return spreads(loop.results)

    def _branches(self, op: ir.Operation, choice: Spread) -> list[Spread]:
        """Devices may take different branches, so all of them run, and each device picks."""
        *others, results = (self.run(block, []) for block in blocks(op))
        for number, branch in enumerate(others):
            is_taken = (
                choice
                if op.name == "stablehlo.if"
                else [(Tensor(v) == number).value for v in choice]
            )
            results = [_chosen(is_taken, *pair) for pair in zip(branch, results, strict=True)]
        return results


def _chosen(conditions: Spread, firsts: Spread, seconds: Spread) -> Spread:
    def choose(condition: Value, first: Value, second: Value) -> Value:
        if not isinstance(first.type, ir.RankedTensorType):
            raise ValueError(
                f"devices talk to each other in control flow that carries a {first.type}"
            )
        return (
            first
            if first == second
            else stablehlo.select(condition, cast(first, second.type), second)
        )

    return list(map(choose, conditions, firsts, seconds))
