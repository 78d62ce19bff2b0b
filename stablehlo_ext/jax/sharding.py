"""Splitting a kernel's call over devices, as far as its declaration allows.

On Explicit mesh axes the types say how the operands are split, and the call is lowered inside a
`shard_map`. On Auto axes only XLA knows, and it asks through `custom_partitioning`.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from stablehlo_ext import _bindings
from stablehlo_ext.declarations.schema import Members, Schema
from stablehlo_ext.jax.avals import (
    avals_of,
    explicit_mesh,
    is_inexact,
    named_sharding,
    reshard,
    shape_of,
    spec_of,
)
from stablehlo_ext.jax.calls import Call
from stablehlo_ext.jax.shapes import gives_shapes, infer_types

# One independent dimension, as Shardy calls it: a size's name, and the position within a `*name`.
Factor: TypeAlias = tuple[str, int]
_COLLECTIVES = {"sum": "psum", "max": "pmax", "min": "pmin"}


def independent_sizes(schema: Schema) -> list[str]:
    """Returns the independent sizes that no pattern has twice, or in an expression."""
    patterns = [field.pattern for field in (*schema.operands, *schema.outputs) if field.pattern]
    return [
        name
        for name in schema.independent
        if all(p.names.count(name) == p.binds.count(name) <= 1 for p in patterns)
        and all(size.name != name for size in schema.caller_sizes)
    ]


def factors_of(schema: Schema, members: Members[Any]) -> list[list[Factor | None]]:
    """Returns the factor of each dimension of each array, or None where it is not independent."""
    names, rows = independent_sizes(schema), []
    for field, aval in members:
        shape, pattern = shape_of(aval) or (), schema.pattern_of(field)
        parts = pattern.split(shape) if pattern else None
        row: list[Factor | None] = []
        for name, part in parts or [(None, size) for size in shape]:
            count = len(part) if isinstance(part, tuple) else 1
            row += [(name, i) if name is not None and name in names else None for i in range(count)]
        rows.append(row)
    return rows


@dataclasses.dataclass(frozen=True)
class Partition:
    """One call, and the mesh axes over which each of its factors is split."""

    call: Call
    operands: Members[Any]
    outputs: Members[Any]
    operand_factors: list[list[Factor | None]]
    output_factors: list[list[Factor | None]]
    mesh: Any = None
    axes: dict[Factor | None, tuple[str, ...]] = dataclasses.field(default_factory=dict)

    @classmethod
    def unsplit(cls, call: Call, avals: Sequence[Any]) -> Partition:
        """Returns the partition in which each device runs the whole call."""
        operands, outputs = call.operands(avals), infer_types(call, avals).outputs
        factors = factors_of(call.schema, operands), factors_of(call.schema, outputs)
        return cls(call, operands, outputs, *factors)

    def can_split(self, factor: Factor | None) -> bool:
        """Returns whether each result either has `factor`, or says how to combine its parts."""
        pairs = zip(self.outputs, self.output_factors, strict=True)
        is_joinable = all(factor in row or field.combine for (field, _), row in pairs)
        return factor is not None and is_joinable and not self.call.kernel.effectful

    def following(self, mesh: Any, specs: Sequence[Sequence[Any]]) -> Partition:
        """Returns the partition that keeps as much of `specs` as the kernel allows."""
        found = dataclasses.replace(self, mesh=mesh)
        for row, spec in zip(self.operand_factors, specs, strict=True):
            for factor, entry in zip(row, spec, strict=False):
                names = entry if isinstance(entry, tuple) else (entry,) if entry else ()
                used = {name for taken in found.axes.values() for name in taken}
                if not names or factor in found.axes or used & set(names):
                    continue
                candidate = dataclasses.replace(found, axes=found.axes | {factor: names})
                if self.can_split(factor) and candidate._has_valid_shards():
                    found = candidate
        return found

    def operand_specs(self) -> list[tuple[Any, ...]]:
        """Returns the mesh axes of each dimension of each operand."""
        return list(map(self._spec, self.operand_factors))

    def result_specs(self) -> list[tuple[Any, ...]]:
        """Returns the mesh axes of each dimension of each result of the primitive."""
        pairs = zip(self.outputs, self.output_factors, strict=True)
        return self.call.returned([(field, self._spec(row)) for (field, _), row in pairs])

    def run_shard(self, *shards: Any) -> list[Any]:
        """Calls the kernel on one device's shards, and combines results across devices."""
        call = self.call.with_result_shapes(self._shard_shapes(self.outputs, self.output_factors))
        pairs = zip(self.outputs, self.output_factors, strict=True)
        described = call.returned([(field, (field, row)) for (field, _), row in pairs])
        results = []
        for (field, row), part in zip(
            described, call.primitive.bind(*shards, call=call), strict=True
        ):
            over = tuple(name for f, names in self.axes.items() if f not in row for name in names)
            results.append(_all_reduce(part, field.combine, over) if over else part)
        return results

    def _spec(self, row: Sequence[Factor | None]) -> tuple[Any, ...]:
        entries = (self.axes.get(factor, (None,)) for factor in row)
        return tuple(names[0] if len(names) == 1 else names for names in entries)

    def _shard_count(self, factor: Factor | None) -> int:
        return math.prod(self.mesh.shape[name] for name in self.axes.get(factor, ()))

    def _shard_shapes(self, members: Members[Any], rows: list[list[Factor | None]]) -> list[Any]:
        return [
            shape_of(aval)
            and tuple(size // self._shard_count(f) for size, f in zip(aval.shape, row, strict=True))
            for (_, aval), row in zip(members, rows, strict=True)
        ]

    def _has_valid_shards(self) -> bool:
        for (_, aval), row in zip(self.operands, self.operand_factors, strict=True):
            # XLA would pad a size that does not divide, and the kernel would count the padding.
            if any(aval.shape[i] % self._shard_count(factor) != 0 for i, factor in enumerate(row)):
                return False
        struct = _bindings.jax().ShapeDtypeStruct
        shapes = self._shard_shapes(self.operands, self.operand_factors)
        shards = [
            aval if shape is None else struct(shape, aval.dtype)
            for (_, aval), shape in zip(self.operands, shapes, strict=True)
        ]
        return gives_shapes(
            self.call, shards, self._shard_shapes(self.outputs, self.output_factors)
        )


def _all_reduce(part: Any, combine: str, axes: tuple[str, ...]) -> Any:
    lax, jnp = _bindings.jax("lax"), _bindings.jax("numpy")
    joined = getattr(lax, _COLLECTIVES[combine])(part, axes).astype(part.dtype)
    if combine == "sum" or not is_inexact(part):
        return joined
    # XLA's all-reduce drops a NaN from a maximum or a minimum, which one device would keep.
    has_nan = lax.pmax(jnp.isnan(part).astype(jnp.int32), axes) > 0
    return jnp.where(has_nan, jnp.nan, joined)


def explicit_partition(call: Call, avals: Sequence[Any]) -> Partition | None:
    """Returns the partition over Explicit mesh axes, or None if no operand is split over one."""
    if (mesh := explicit_mesh(avals)) is None:
        return None
    return Partition.unsplit(call, avals).following(mesh, list(map(spec_of, avals)))


def result_avals(call: Call, avals: Sequence[Any]) -> list[Any]:
    """Checks a call, and returns the avals of the primitive's results, with their shardings."""
    partition = explicit_partition(call, avals)
    outputs = infer_types(call, avals).outputs if partition is None else partition.outputs
    results = call.returned(outputs)
    specs = [()] * len(results) if partition is None else partition.result_specs()
    return [
        result if shape_of(result) is None else _bindings.result_aval(result, spec, avals)
        for result, spec in zip(results, specs, strict=True)
    ]


def bind(call: Call, arrays: Sequence[Any]) -> list[Any]:
    """Applies the call's primitive, after resharding each operand in the way that the kernel needs.

    Derivative rules therefore see operands whose shardings agree with each other.
    """
    if (partition := explicit_partition(call, avals_of(arrays))) is not None:
        pairs = zip(arrays, partition.operand_specs(), strict=True)
        arrays = [reshard(array, partition.mesh, spec) for array, spec in pairs]
    return list(call.primitive.bind(*_bindings.vary_alike(arrays), call=call))


def on_explicit_axes(call: Call, avals: Sequence[Any]) -> Callable[..., Any] | None:
    """Returns the call as a `shard_map`, or None if it is not split over an Explicit axis."""
    partition = explicit_partition(call, avals)
    if partition is None or not partition.axes:
        return None
    jax = _bindings.jax()
    mapped = jax.shard_map(
        partition.run_shard,
        mesh=partition.mesh,
        in_specs=tuple(jax.P(*spec) for spec in partition.operand_specs()),
        out_specs=[jax.P(*spec) for spec in partition.result_specs()],
        axis_names=set(partition.mesh.explicit_axes),
        check_vma=False,
    )

    def run(*arrays: Any) -> Any:
        pairs = zip(arrays, partition.operand_specs(), strict=True)
        with jax.sharding.use_abstract_mesh(partition.mesh):
            return mapped(*[reshard(array, partition.mesh, spec) for array, spec in pairs])

    return run


def on_auto_axes(call: Call, avals: Sequence[Any]) -> Callable[..., Any] | None:
    """Returns the call as a `custom_partitioning`, or None if it cannot be split."""
    whole = Partition.unsplit(call, avals)
    shapes = [shape_of(aval) for _, aval in (*whole.operands, *whole.outputs)]
    is_splittable = any(whole.can_split(f) for row in whole.operand_factors for f in row)
    if not is_splittable or any(shape is None or 0 in shape for shape in shapes):
        return None

    def partition(mesh: Any, operands: Any, _results: Any) -> Any:
        mesh, specs = _decode_shardings(mesh, operands)
        found = whole.following(mesh, specs)
        results = [named_sharding(mesh, spec) for spec in found.result_specs()]
        inputs = tuple(named_sharding(mesh, spec) for spec in found.operand_specs())
        return mesh, found.run_shard, results, inputs

    api = _bindings.jax("experimental.custom_partitioning")

    def mapping(row: list[Factor | None], array: str) -> Any:
        # A factor that occurs only once lets Shardy propagate nothing through that dimension.
        names = [
            f"f{independent_sizes(call.schema).index(f[0])}_{f[1]}"
            if f is not None and whole.can_split(f)
            else f"{array}_{i}"
            for i, f in enumerate(row)
        ]
        return api.ArrayMapping(*names)

    operands = [mapping(row, f"operand{i}") for i, row in enumerate(whole.operand_factors)]
    pairs = enumerate(zip(whole.outputs, whole.output_factors, strict=True))
    results = call.returned([(field, mapping(row, f"result{i}")) for i, ((field, _), row) in pairs])
    partitioned: Any = api.custom_partitioning(lambda *arrays: whole.run_shard(*arrays))
    rule = api.SdyShardingRule(tuple(operands), tuple(results))
    partitioned.def_partition(partition, sharding_rule=rule, decode_shardings=False)
    return partitioned if results else None


def _decode_shardings(mesh: Any, operands: Sequence[Any]) -> tuple[Any, list[Sequence[Any]]]:
    """Returns a mesh of the same devices, and on it the spec that XLA chose for each operand.

    After a reshape, XLA may split one axis over several dimensions, which no spec can express. Such
    a sharding is decoded on a mesh whose axes are the prime factors. If that fails, it is gathered.
    """
    ascending = [_prime_factors(size) for size in mesh.axis_sizes]
    for factors in (None, ascending, [primes[::-1] for primes in ascending]):
        candidate = mesh
        if factors is not None:
            sizes = [prime for primes in factors for prime in primes]
            names = tuple(f"subaxis{i}" for i in range(len(sizes)))
            candidate = _bindings.jax().sharding.Mesh(mesh.devices.reshape(sizes), names)
        specs = [_bindings.spec_on_mesh(operand, candidate) for operand in operands]
        if all(spec is not None for spec in specs):
            break
    return candidate, [spec or () for spec in specs]


def _prime_factors(number: int) -> list[int]:
    prime = next((n for n in range(2, number + 1) if number % n == 0), None)
    return [] if prime is None else [prime, *_prime_factors(number // prime)]
