"""`opcheck`: testing a real kernel against everything that its declaration promises."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from stablehlo_ext import _bindings
from stablehlo_ext.core import arguments
from stablehlo_ext.declarations.call import has_decomposition
from stablehlo_ext.declarations.kernel import Kernel
from stablehlo_ext.declarations.registry import Kernels
from stablehlo_ext.jax.avals import avals_of
from stablehlo_ext.jax.primitives import kernel_function
from stablehlo_ext.jax.shapes import ConstraintError, infer_types
from stablehlo_ext.jax.testing.check import real_function
from stablehlo_ext.jax.testing.derivative_checks import DerivativeChecks
from stablehlo_ext.jax.testing.draws import Draw, Drawer
from stablehlo_ext.jax.testing.trial import Trial
from stablehlo_ext.jax.tracing import enough_bits
from stablehlo_ext.types.dtypes import BY_HLO

_SHOWN_PER_CHECK = 3


def opcheck(
    kernel: type[Kernel],
    /,
    *,
    inputs: Iterable[Sequence[Any]] | None = None,
    within: float | None = None,
    seed: int = 0,
    kernels: Kernels = (),
    attributes: Mapping[str, Any] | None = None,
    **keywords: Any,
) -> int:
    """Tests a real kernel on JAX's default device, and returns the number of calls that it tested.

    Operands are drawn from the patterns, unless `inputs` lists tuples of them. The kernel's own
    attributes and sizes are passed as keywords, or in `attributes` if `opcheck` uses their names.
    `within` and `kernels` are as for `check`.

    An AssertionError names each check that fails: decomposition, aliases, untouched, independence,
    combine, vmap, vjp, jvp or transpose. A call is skipped if it breaks a constraint, or if it is
    empty and the decomposition refuses it. If all are skipped, that is a ValueError.
    """
    if attributes is not None and not isinstance(attributes, Mapping):
        raise arguments.wrong_type("attributes", "a mapping", attributes)
    if within is not None and not (isinstance(within, int | float | np.number) and within >= 0):
        raise arguments.wrong_type("within", "a number that is not negative", within)
    keywords |= attributes or {}
    rng = np.random.default_rng(arguments.integer(seed, "seed", minimum=0))
    tester = _Tester(kernel, tuple(kernels), within, rng)
    if inputs is None:
        draws = Drawer(kernel, keywords, rng).draws(lambda draw: tester.is_valid(draw, ValueError))
    else:
        given = [Draw(_as_operands(entry, i), keywords) for i, entry in enumerate(inputs)]
        draws = (draw for draw in given if tester.is_valid(draw, ConstraintError))
    count = sum(map(tester.test, draws))
    if tester.failures:
        raise AssertionError(tester.report(count))
    if count == 0:
        cause = tester.last_skip or "there were no inputs"
        raise ValueError(
            f"opcheck tested no call of {kernel.__name__}; pass valid inputs=. Last: {cause}"
        )
    return count


def _as_operands(entry: Any, index: int) -> tuple[Any, ...]:
    if not isinstance(entry, tuple | list):
        raise arguments.wrong_type(f"inputs[{index}]", "a tuple of operands", entry)
    return tuple(entry)


class _Tester:
    """Runs every check on each call, and collects the failures by check."""

    def __init__(
        self, kernel: type[Kernel], kernels: Kernels, within: float | None, rng: np.random.Generator
    ) -> None:
        self.real, self.fallback = (
            real_function(kernel, kernels),
            kernel_function(kernel, (), kernels),
        )
        self.kernel, self.within, self.rng = kernel, within, rng
        self.failures: dict[str, list[str]] = {}
        self.last_skip = ""

    def _precision(self, draw: Draw) -> Any:
        """Returns a context with 64-bit types, if the operands or the patterns have any."""
        leaves = _bindings.jax().tree.leaves([draw.operands, draw.keywords.get("result_types")])
        dtypes = [x.dtype for x in leaves if hasattr(x, "dtype")]
        elements = [pattern.element for _, pattern in self.kernel._schema.patterned]
        return enough_bits(dtypes + [BY_HLO[name].dtype for name in elements if name in BY_HLO])

    def is_valid(self, draw: Draw, skipped: type[ValueError]) -> bool:
        """Returns whether `draw` is a valid call. An error that is not `skipped` is raised."""
        with self._precision(draw):
            call, operands = self.real.prepare(draw.operands, draw.keywords)
            try:
                infer_types(call, avals_of(operands))
            except skipped as error:
                self.last_skip = str(error)
                return False
        return True

    def test(self, draw: Draw) -> bool:
        """Runs the checks on one valid call. Returns False if the call is skipped."""
        with self._precision(draw), np.errstate(all="ignore"):
            trial = Trial(*self.real.prepare(draw.operands, draw.keywords), self.within)
            reference = None
            if has_decomposition(self.kernel):
                try:
                    reference = trial.run(call=trial.call_of(self.fallback))
                except Exception as error:
                    if trial.is_empty:
                        self.last_skip = f"the decomposition refuses {trial}"
                        return False
                    self._fail("decomposition", trial, _describe(error))
            with _noting(f"opcheck was running {self.kernel.__name__} on {trial}"):
                trial.results  # noqa: B018  (A handler that cannot run fails no single check.)
            # The other checks would only repeat a mistake in the use of buffers.
            if self._passes("untouched", trial, trial.check_untouched) and self._passes(
                "aliases", trial, lambda: trial.check_aliases(reference)
            ):
                self._check_numbers(trial, reference)
        return True

    def _check_numbers(self, trial: Trial, reference: list[Any] | None) -> None:
        if reference is not None:
            for text in trial.differences(trial.results, reference, "the decomposition"):
                self._fail("decomposition", trial, text)
        with _noting(f"opcheck was running {self.kernel.__name__} on a part of {trial}"):
            for name, text in trial.check_splits():
                self._fail(name, trial, text)
        self._passes("vmap", trial, trial.check_vmap)
        derivatives = DerivativeChecks(trial, self.rng)
        checks = {
            "vjp": derivatives.check_vjp,
            "jvp": derivatives.check_jvp,
            "transpose": derivatives.check_transposes,
        }
        for kind in dict.fromkeys(kind for kind, _ in self.kernel._schema.derivative_rules):
            self._passes(kind, trial, checks[kind])

    def _passes(self, name: str, trial: Trial, check: Callable[[], Iterable[str]]) -> bool:
        try:
            messages = list(check())
        except Exception as error:  # From a user's rule, or from a handler that it calls.
            messages = [_describe(error)]
        if messages:
            self._fail(name, trial, "; ".join(messages))
        return not messages

    def _fail(self, name: str, trial: Trial, message: str) -> None:
        self.failures.setdefault(name, []).append(f"on {trial}\n    {message}")

    def report(self, count: int) -> str:
        """Returns the first few failures of each check."""
        lines = [f"{self.kernel.__name__} fails {', '.join(self.failures)} ({count} calls tested)"]
        for name, messages in self.failures.items():
            lines += [f"  {name}, {message}" for message in messages[:_SHOWN_PER_CHECK]]
            if len(messages) > _SHOWN_PER_CHECK:
                lines.append(f"  {name}, {len(messages) - _SHOWN_PER_CHECK} more")
        return "\n".join(lines)


def _describe(error: Exception) -> str:
    return f"it raised {type(error).__name__}: {error}"


@contextlib.contextmanager
def _noting(note: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        error.add_note(note)
        raise
