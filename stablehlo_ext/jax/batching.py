"""`vmap` of a kernel: one call with the axis folded into an independent size, or else a loop."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from stablehlo_ext import _bindings
from stablehlo_ext.declarations.fields import ValueField
from stablehlo_ext.jax.avals import (
    avals_of,
    explicit_mesh,
    named_sharding,
    reshard,
    shape_of,
    spec_of,
)
from stablehlo_ext.jax.calls import Call
from stablehlo_ext.jax.shapes import gives_shapes, infer_types
from stablehlo_ext.jax.sharding import bind, independent_sizes, result_avals


def batch(arrays: Sequence[Any], axes: Sequence[Any], *, call: Call) -> tuple[list[Any], list[Any]]:
    """The batching rule of a kernel's primitive. Each array that it returns is mapped on axis 0."""
    return _Batch(call, arrays, axes).run()


class _Batch:
    """One mapped call. Each mapped operand has the mapped axis in front."""

    def __init__(self, call: Call, arrays: Sequence[Any], axes: Sequence[Any]) -> None:
        jnp = _bindings.jax("numpy")
        self.call = call
        self.mapped = [i for i, axis in enumerate(axes) if axis is not None]
        pairs = zip(arrays, axes, strict=True)
        self.arrays = [x if axis is None else jnp.moveaxis(x, axis, 0) for x, axis in pairs]
        avals = avals_of(self.arrays)
        self.size, self.mesh = avals[self.mapped[0]].shape[0], explicit_mesh(avals)
        self.mesh_axis = spec_of(avals[self.mapped[0]])[0]
        # The avals and results of the call on one entry of the batch.
        self.avals = [
            _without_first_axis(a) if i in self.mapped else a for i, a in enumerate(avals)
        ]
        self.outputs = infer_types(call, self.avals).outputs
        self.results = result_avals(call, self.avals)

    def run(self) -> tuple[list[Any], list[Any]]:
        name = next(filter(self._can_fold, independent_sizes(self.call.schema)), None)
        arrays = self._loop() if name is None else self._fold(name)
        if self.mesh is not None:
            arrays = [
                x
                if shape_of(aval) is None
                else reshard(x, self.mesh, (self.mesh_axis, *spec_of(aval)))
                for x, aval in zip(arrays, self.results, strict=True)
            ]
        return arrays, [None if shape_of(aval) is None else 0 for aval in self.results]

    def _starts_with(self, field: ValueField[Any], name: str) -> bool:
        pattern = self.call.schema.pattern_of(field)
        return pattern is not None and pattern.entries[:1] == [name]

    def _folded_shape(self, aval: Any, name: str) -> tuple[Any, ...] | None:
        if shape_of(aval) is None:
            return None
        if name in self.call.schema.stars:
            return (self.size, *aval.shape)
        return (self.size * aval.shape[0], *aval.shape[1:])

    def _can_fold(self, name: str) -> bool:
        """Returns whether one call, with the mapped axis folded into `name`, is valid and right."""
        if not all(self._starts_with(f, name) or shape_of(a) is None for f, a in self.outputs):
            return False
        folded = []
        for i, (field, aval) in enumerate(self.call.operands(self.avals)):
            if self._starts_with(field, name):
                aval = _bindings.jax().ShapeDtypeStruct(self._folded_shape(aval, name), aval.dtype)
            elif i in self.mapped or (field.pattern and name in field.pattern.names):
                return False
            folded.append(aval)
        shapes = [self._folded_shape(aval, name) for _, aval in self.outputs]
        return gives_shapes(self.call, folded, shapes)

    def _fold(self, name: str) -> list[Any]:
        jnp, operands = _bindings.jax("numpy"), []
        for i, (field, x) in enumerate(self.call.operands(self.arrays)):
            if self._starts_with(field, name):
                x = x if i in self.mapped else jnp.broadcast_to(x, (self.size, *x.shape))
                if name not in self.call.schema.stars:
                    first, *rest = spec_of(self.avals[i])
                    shape = self._folded_shape(self.avals[i], name)
                    x = self._reshape(x, shape, (self.mesh_axis or first, *rest))
            operands.append(x)
        shapes = [self._folded_shape(aval, name) for _, aval in self.outputs]
        results = bind(self.call.with_result_shapes(shapes), operands)
        return [
            x
            if shape_of(aval) is None or name in self.call.schema.stars
            else self._reshape(x, (self.size, *aval.shape), (self.mesh_axis, *spec_of(aval)))
            for x, aval in zip(results, self.results, strict=True)
        ]

    def _reshape(self, array: Any, shape: Any, spec: Sequence[Any]) -> Any:
        sharding = None if self.mesh is None else named_sharding(self.mesh, spec)
        return _bindings.jax("lax").reshape(array, shape, out_sharding=sharding)

    def _loop(self) -> list[Any]:
        """Calls the kernel for each entry in turn, and passes its tokens from call to call."""
        tokens_in = [i for i, aval in enumerate(self.avals) if shape_of(aval) is None]
        tokens_out = [i for i, aval in enumerate(self.results) if shape_of(aval) is None]
        if len(tokens_out) > len(tokens_in):
            name = self.call.schema.name
            raise TypeError(f"vmap cannot loop over {name}, which gives more tokens than it takes")
        carried = tokens_in[: len(tokens_out)]

        def step(tokens: list[Any], entries: list[Any]) -> tuple[list[Any], list[Any]]:
            replaced = dict(zip(carried + self.mapped, tokens + entries, strict=True))
            results = bind(self.call, [replaced.get(i, x) for i, x in enumerate(self.arrays)])
            stacked = [None if i in tokens_out else x for i, x in enumerate(results)]
            return [results[i] for i in tokens_out], stacked

        # A loop cannot run along a dimension that is split over devices.
        entries = [
            reshard(self.arrays[i], self.mesh, (None, *spec_of(self.avals[i]))) for i in self.mapped
        ]
        is_unrolled = carried and not _bindings.can_scan_carry_tokens()
        scan = _unrolled_scan if is_unrolled else _bindings.jax("lax").scan
        tokens, results = scan(step, [self.arrays[i] for i in carried], entries)
        last_tokens = dict(zip(tokens_out, tokens, strict=True))
        return [last_tokens.get(i, x) for i, x in enumerate(results)]


def _unrolled_scan(step: Any, carry: Any, arrays: list[Any]) -> tuple[Any, Any]:
    """Does what `lax.scan` does, as a Python loop."""
    jax, rows = _bindings.jax(), []
    if arrays[0].shape[0] == 0:
        return carry, jax.lax.map(lambda entries: step(carry, entries)[1], arrays)
    for i in range(arrays[0].shape[0]):
        carry, row = step(carry, [x[i] for x in arrays])
        rows.append(row)
    return carry, jax.tree.map(lambda *column: jax.numpy.stack(column), *rows)


def _without_first_axis(aval: Any) -> Any:
    sharding = named_sharding(aval.sharding.mesh, spec_of(aval)[1:])
    return aval.update(shape=aval.shape[1:], sharding=sharding)
