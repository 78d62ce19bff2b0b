"""One call of a real kernel under test, and the checks of its results and buffers."""

from __future__ import annotations

import copy
import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from stablehlo_ext import _bindings
from stablehlo_ext.declarations.kernel import Kernel
from stablehlo_ext.declarations.schema import Members
from stablehlo_ext.jax.avals import avals_of, format_aval, shape_of
from stablehlo_ext.jax.calls import Call
from stablehlo_ext.jax.primitives import KernelFunction, kernel_function
from stablehlo_ext.jax.shapes import gives_shapes
from stablehlo_ext.jax.sharding import Partition, bind, independent_sizes
from stablehlo_ext.jax.testing.check import to_host
from stablehlo_ext.jax.testing.comparison import (
    coarsest_epsilon,
    difference,
    is_floating,
    mean_magnitude,
)

_COMBINERS = {"sum": np.add, "max": np.maximum, "min": np.minimum}


class Trial:
    """A valid call on concrete operands. Each check yields a message for each failure.

    Operands and results are kept as NumPy arrays, with None for a token. Every run gets fresh
    copies, so that a handler that writes to an operand cannot affect another check.
    """

    def __init__(self, call: Call, operands: Sequence[Any], within: float | None) -> None:
        self.call, self.schema = call.and_residuals(), call.schema
        self.operands = list(map(to_host, operands))
        self.whole = Partition.unsplit(self.call, avals_of(operands))
        self.fields = [field for field, _ in self.whole.outputs]
        members = (*self.whole.operands, *self.whole.outputs)
        self.epsilon = coarsest_epsilon(a.dtype for _, a in members if shape_of(a) is not None)
        self.given_within = within
        self.within = self.epsilon ** (2 / 3) if within is None else within
        self.is_empty = any(0 in (shape_of(aval) or ()) for _, aval in members)

    def __str__(self) -> str:
        operands = [f"{field.name}: {format_aval(aval)}" for field, aval in self.whole.operands]
        sizes = [f"{size.name}={self.call.values[size.name]}" for size in self.schema.caller_sizes]
        return ", ".join(operands + sizes)

    def on_device(self, operands: Sequence[Any] | None = None) -> list[Any]:
        """Returns new JAX arrays for `operands`, by default the trial's own."""
        jax = _bindings.jax()
        return [
            jax.lax.create_token() if x is None else jax.device_put(x.copy())
            for x in (self.operands if operands is None else operands)
        ]

    def run(self, operands: Sequence[Any] | None = None, call: Call | None = None) -> list[Any]:
        """Returns the results of the call, with the residuals."""
        return list(map(to_host, bind(call or self.call, self.on_device(operands))))

    def call_of(self, function: KernelFunction) -> Call:
        """Returns the same call of another function, such as the one that decomposes."""
        return dataclasses.replace(
            self.call,
            primitive=function.primitive,
            kernel=function.kernel,
            platforms=function.platforms,
        )

    @functools.cached_property
    def results(self) -> list[Any]:
        """The real kernel's results."""
        return self.run()

    def differences(self, found: Sequence[Any], wanted: Sequence[Any], source: str) -> list[str]:
        """Returns a message for each result in `found` that differs from the one in `wanted`."""
        return [
            f"{field.name}: {text}"
            for field, x, y in zip(self.fields, found, wanted, strict=True)
            if x is not None and y is not None
            if (text := difference(x, y, source, within=self.within))
        ]

    def check_untouched(self) -> Iterator[str]:
        """Checks that the handler writes to no operand. XLA copies an aliased one first."""
        arrays = self.on_device()
        _bindings.jax().block_until_ready(bind(self.call, arrays))
        _bindings.jax().effects_barrier()
        for (field, before), after in zip(self.call.operands(self.operands), arrays, strict=True):
            if before is not None and before.tobytes() != to_host(after).tobytes():
                yield f"the handler changes the operand {field.name}"

    def check_aliases(self, reference: Sequence[Any] | None) -> Iterator[str]:
        """Checks that the results do not change when they share their buffers with operands.

        A handler may rely on the alias. So it passes if it matches the `reference`, and otherwise
        each separate buffer starts as a copy of its operand.
        """
        positions = {field.name: i for i, (field, _) in enumerate(self.whole.operands)}
        aliased = {
            i: positions[field.aliases]
            for i, field in enumerate(self.fields)
            if field.aliases in positions and self.results[i] is not None
        }
        if not aliased or (reference and not self.differences(self.results, reference, "")):
            return
        kernel: Any = self.call.kernel
        call = self.call_of(kernel_function(_without_aliases(kernel)))
        call = dataclasses.replace(call, result_types=tuple(aval for _, aval in self.whole.outputs))

        def run(buffers: Any, operands: Any) -> Any:
            results = bind(call, operands)
            return [results[i] for i in aliased], [
                None if i in aliased else x for i, x in enumerate(results)
            ]

        # XLA writes a result into a donated argument of the same type, taking them in order.
        jitted = _bindings.jax().jit(run, donate_argnums=0, keep_unused=True)
        operands = self.on_device()
        own, others = jitted(self.on_device([self.operands[i] for i in aliased.values()]), operands)
        separate = [to_host(own.pop(0) if x is None else x) for x in others]
        for result, operand in aliased.items():  # The handler may have written through the operand.
            if (written := to_host(operands[operand])).tobytes() != self.operands[
                operand
            ].tobytes():
                separate[result] = written
        if not reference or not self.differences(separate, reference, ""):
            yield from self.differences(self.results, separate, "a call with separate buffers")

    def check_splits(self) -> Iterator[tuple[str, str]]:
        """Splits each independent dimension in two. Yields failures with their check's name."""
        whole = self.whole
        for factor in dict.fromkeys(f for row in whole.operand_factors for f in row if f):
            pairs = zip(self.operands, whole.operand_factors, strict=True)
            size = next(x.shape[row.index(factor)] for x, row in pairs if factor in row)
            cuts = slice(0, size // 2), slice(size // 2, size)
            parts = [self._run_part(factor, cut) for cut in cuts] if size > 1 else [None]
            if any(part is None for part in parts):
                continue
            where = f"when {factor[0]} is split in two"
            for i, (field, row) in enumerate(zip(self.fields, whole.output_factors, strict=True)):
                halves = [part[i] for part in parts if part]
                if factor in row:
                    name, joined = "independence", np.concatenate(halves, row.index(factor))
                elif field.combine is not None:
                    name, joined = "combine", np.asarray(_COMBINERS[field.combine](*halves))
                else:
                    continue
                # A sum's rounding errors go by the size of its terms, which may cancel.
                is_sum = name == "combine" and field.combine == "sum" and is_floating(joined)
                slack = self.within * max(map(mean_magnitude, halves)) if is_sum else 0.0
                found = self.results[i]
                if text := difference(found, joined, "the parts", within=self.within, slack=slack):
                    yield name, f"{field.name}, {where}: {text}"

    def _run_part(self, factor: Any, cut: slice) -> list[Any] | None:
        """Runs the call on one range of `factor`, or returns None if that breaks a constraint."""

        def part_of(array: Any, row: list[Any]) -> Any:
            return array[(slice(None),) * row.index(factor) + (cut,)] if factor in row else array

        operands = list(map(part_of, self.operands, self.whole.operand_factors))
        shapes = [shape_of(x) for x in map(part_of, self.results, self.whole.output_factors)]
        if not gives_shapes(self.call, avals_of(self.on_device(operands)), shapes):
            return None
        return self.run(operands, self.call.with_result_shapes(shapes))

    def check_vmap(self) -> Iterator[str]:
        """Compares `vmap` over two entries with two separate calls."""
        if not (mapped := self._operands_to_map(self.call.operands(self.operands))):
            return
        # Scaling keeps what `inputs` may need, such as a matrix being positive definite.
        second = [
            np.asarray(x * 0.75).astype(x.dtype) if i in mapped and is_floating(x) else x
            for i, x in enumerate(self.operands)
        ]
        pairs = enumerate(zip(self.operands, second, strict=True))
        stacked = [np.stack([x, y]) if i in mapped else x for i, (x, y) in pairs]
        axes = [0 if i in mapped else None for i in range(len(stacked))]

        def arrays_only(*operands: Any) -> list[Any]:
            return [None if _bindings.is_jax_token(x) else x for x in bind(self.call, operands)]

        jax = _bindings.jax()
        found = jax.jit(jax.vmap(arrays_only, axes))(*self.on_device(stacked))
        wanted = [
            None if x is None else np.stack([x, y])
            for x, y in zip(self.results, self.run(second), strict=True)
        ]
        yield from self.differences(
            [x if x is None else to_host(x) for x in found], wanted, "a loop"
        )

    def _operands_to_map(self, members: Members[Any]) -> list[int]:
        """Returns the operands that let `vmap` fold its axis, if there are any, or else all."""
        names = independent_sizes(self.schema)
        first = [field.pattern.entries[:1] if field.pattern else [] for field, _ in members]
        for name in names:
            if folding := [i for i, entries in enumerate(first) if entries == [name]]:
                return folding
        return [i for i, (_, array) in enumerate(members) if array is not None]


@functools.cache
def _without_aliases(kernel: Any) -> type[Kernel]:
    fields = {field.name: copy.copy(field) for field in kernel._schema.outputs if field.aliases}
    for field in fields.values():
        field.aliases = None
    return type(kernel.__name__, (kernel,), fields)
