"""Checking a kernel's derivative rules against its traced decomposition, or finite differences."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from stablehlo_ext import _bindings
from stablehlo_ext.declarations.fields import ValueField
from stablehlo_ext.jax.avals import avals_of
from stablehlo_ext.jax.derivatives import floating_reference
from stablehlo_ext.jax.helper_primitives import partial_jvp
from stablehlo_ext.jax.reference import is_traced
from stablehlo_ext.jax.rules import apply_jvp, apply_transpose, apply_vjp
from stablehlo_ext.jax.sharding import bind
from stablehlo_ext.jax.testing.check import to_host
from stablehlo_ext.jax.testing.comparison import difference, is_floating, mean_magnitude
from stablehlo_ext.jax.testing.draws import random_array
from stablehlo_ext.jax.testing.trial import Trial


class _Estimate(NamedTuple):
    """The tangent of each floating result, and a bound on the error of each element."""

    tangents: list[Any]
    errors: list[Any]


class DerivativeChecks:
    """The checks of one trial's rules. Each operand field is varied on its own."""

    def __init__(self, trial: Trial, rng: np.random.Generator) -> None:
        self.trial, self.call = trial, trial.call
        self.is_traced = is_traced(self.call.kernel)
        self.floating = [
            i
            for i, x in enumerate(trial.results)
            if is_floating(x) and not trial.fields[i].residual
        ]
        self.cotangents = [
            random_array(rng, trial.results[i].shape, trial.results[i].dtype) for i in self.floating
        ]
        self.directions: dict[ValueField[Any], dict[int, Any]] = {}
        for i, (field, x) in enumerate(self.call.operands(trial.operands)):
            if is_floating(x) and self.floating:
                self.directions.setdefault(field, {})[i] = random_array(rng, x.shape, x.dtype)
        # A derivative amplifies rounding errors, and a finite difference has larger ones.
        self.within = trial.given_within or trial.epsilon ** (1 / 2)
        if not self.is_traced:
            self.within = max(self.within, trial.epsilon ** (1 / 3))
        self.source = "the reference" if self.is_traced else "finite differences"
        self._estimates: dict[ValueField[Any], _Estimate] = {}

    def check_jvp(self) -> Iterator[str]:
        """Checks the jvp rule."""
        for field, direction in self.directions.items():
            found = self._run(lambda *args: apply_jvp(self.call, *args), self._outputs(), direction)
            yield from self._compare_tangents(field, found)

    def check_vjp(self) -> Iterator[str]:
        """Checks the vjp rule."""
        if self.directions:
            found = self._run(
                lambda *args: apply_vjp(self.call, *args), self._outputs(), self.cotangents
            )
            for field, direction in self.directions.items():
                yield from self._compare_cotangents(field, {i: found[i] for i in direction})

    def check_transposes(self) -> Iterator[str]:
        """Checks each transpose rule, and that the kernel is linear in its operand."""
        for field, direction in self.directions.items():
            if ("transpose", field.name) not in self.call.schema.derivative_rules:
                continue

            def forward(operands: Any, tangents: Any) -> Any:
                results = bind(self.call, [tangents.get(i, x) for i, x in enumerate(operands)])
                return [results[i] for i in self.floating]

            def backward(operands: Any, cotangents: Any, field: Any = field) -> Any:
                return apply_transpose(self.call, field, avals_of(operands), operands, cotangents)

            for text in self._compare_tangents(field, self._run(forward, direction)):
                yield f"the kernel is not linear in {field.name}: {text}"
            found = self._run(backward, self.cotangents)
            yield from self._compare_cotangents(field, dict(zip(direction, found, strict=True)))

    def _outputs(self) -> list[Any]:
        return self.trial.on_device(self.trial.results)

    def _run(self, function: Callable[..., Any], *args: Any) -> Any:
        """Returns `function(operands, *args)`, compiled as one program, as NumPy arrays."""
        jax = _bindings.jax()
        return jax.tree.map(to_host, jax.jit(function)(self.trial.on_device(), *args))

    def _estimate(self, field: ValueField[Any]) -> _Estimate:
        if field not in self._estimates:
            direction = self.directions[field]
            self._estimates[field] = (
                self._reference_jvp(direction) if self.is_traced else self._differences(direction)
            )
        return self._estimates[field]

    def _reference(self, *operands: Any) -> list[Any]:
        return floating_reference(self.call, operands)

    def _reference_jvp(self, direction: dict[int, Any]) -> _Estimate:
        tangents = self._run(lambda xs, ts: partial_jvp(self._reference, xs, ts), direction)
        return _Estimate(tangents, [0.0] * len(tangents))

    def _differences(self, direction: dict[int, Any]) -> _Estimate:
        """Returns central differences. Their error bound covers rounding, curvature and kinks."""
        trial = self.trial
        scale = max(mean_magnitude(trial.operands[i]) for i in direction) or 1.0
        step = scale * trial.epsilon ** (1 / 3) / 2

        def results_at(distance: float) -> list[Any]:
            operands = [
                np.asarray(x + distance * direction[i]).astype(x.dtype) if i in direction else x
                for i, x in enumerate(trial.operands)
            ]
            results = trial.run(operands)
            return [_widened(results[i]) for i in self.floating]

        tangents, errors = [], []
        for before, middle, after in zip(*map(results_at, (-step, 0, step)), strict=True):
            tangents.append(np.asarray((after - before) / (2 * step)))
            rounding = 4 * trial.epsilon * (np.abs(middle) + mean_magnitude(middle))
            errors.append((np.abs(after - 2 * middle + before) + rounding) / step)
        return _Estimate(tangents, errors)

    def _compare_tangents(self, field: ValueField[Any], found: list[Any]) -> Iterator[str]:
        floor = self.within * max(map(mean_magnitude, self.directions[field].values()))
        for i, x, wanted, error in zip(self.floating, found, *self._estimate(field), strict=True):
            if not self.is_traced:  # Where a difference is not finite, it says nothing.
                is_known = np.isfinite(wanted) & np.isfinite(error)
                wanted, error = (
                    np.where(is_known, wanted, _widened(x)),
                    np.where(is_known, error, 0),
                )
            if text := difference(x, wanted, self.source, within=self.within, slack=floor + error):
                yield f"the tangent of {self.trial.fields[i].name} as {field.name} varies: {text}"

    def _compare_cotangents(self, field: ValueField[Any], found: dict[int, Any]) -> Iterator[str]:
        if not self.is_traced:
            yield from self._compare_pairings(field, found)
            return

        def pull_back(operands: Any, cotangents: Any) -> Any:
            def of_varying(varying: dict[int, Any]) -> Any:
                return self._reference(*[varying.get(i, x) for i, x in enumerate(operands)])

            return _bindings.jax().vjp(of_varying, {i: operands[i] for i in found})[1](cotangents)[
                0
            ]

        floor = self.within * max(map(mean_magnitude, self.cotangents))
        for i, wanted in self._run(pull_back, self.cotangents).items():
            if text := difference(found[i], wanted, self.source, within=self.within, slack=floor):
                yield f"the cotangent of {field.name}: {text}"

    def _compare_pairings(self, field: ValueField[Any], found: dict[int, Any]) -> Iterator[str]:
        """Checks that <vjp(c), t> = <c, jvp(t)>, where the jvp is a finite difference."""
        tangents, errors = self._estimate(field)
        left = [_widened(found[i]) * _widened(t) for i, t in self.directions[field].items()]
        right = [_widened(c) * t for c, t in zip(self.cotangents, tangents, strict=True)]
        got, wanted = (sum(float(np.sum(x).real) for x in side) for side in (left, right))
        # The errors of the terms are mostly independent, so they add in quadrature.
        bounds = [
            np.abs(_widened(c)) * (error + self.within * (np.abs(t) + 1))
            for c, t, error in zip(self.cotangents, tangents, errors, strict=True)
        ]
        tolerance = 2 * sum(float(np.sum(bound**2)) for bound in bounds) ** 0.5
        if np.isfinite(wanted + tolerance) and not abs(got - wanted) <= tolerance:
            yield (
                f"the cotangent of {field.name} gives the directional derivative {got:.6g}, "
                f"and finite differences give {wanted:.6g}"
            )


def _widened(array: Any) -> Any:
    return array.astype(complex if np.iscomplexobj(array) else float)
