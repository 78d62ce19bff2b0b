"""`check`: comparing a real kernel with its decomposition on given arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from stablehlo_ext import _bindings
from stablehlo_ext.declarations.call import has_decomposition
from stablehlo_ext.declarations.kernel import Kernel
from stablehlo_ext.declarations.registry import Kernels
from stablehlo_ext.declarations.schema import with_fields
from stablehlo_ext.declarations.targets import targets_of
from stablehlo_ext.jax.primitives import KernelFunction, kernel_function
from stablehlo_ext.jax.sharding import bind
from stablehlo_ext.jax.testing.comparison import coarsest_epsilon, difference
from stablehlo_ext.jax.tracing import enough_bits


def check(
    kernel: type[Kernel],
    /,
    *arrays: Any,
    within: float | None = None,
    kernels: Kernels = (),
    **attributes: Any,
) -> None:
    """Runs the real kernel and the decomposition on JAX's default device, and compares them.

    An AssertionError names each result that differs in its type or its numbers. Integers, NaNs and
    infinities must be equal. Other numbers may differ by `within` times the sum of their magnitude
    and the result's mean magnitude. The default is eps ** (2/3), for the call's coarsest float.
    """
    real, fallback = real_function(kernel), kernel_function(kernel, (), kernels)
    if not has_decomposition(kernel):
        raise ValueError(f"kernel: {kernel.__name__} has no decomposition to compare with")

    def run(function: KernelFunction) -> list[Any]:
        call, operands = function.prepare(arrays, attributes)
        return list(map(to_host, bind(call.and_residuals(), operands)))

    named = [attributes.get(field.name) for field in kernel._schema.operands]
    dtypes = [x.dtype for x in _bindings.jax().tree.leaves((arrays, named)) if hasattr(x, "dtype")]
    with enough_bits(dtypes):
        found = run(real)
        try:
            wanted = run(fallback)
        except ValueError as error:  # The call was built, so it is the decomposition that is wrong.
            raise AssertionError(str(error)) from error
    if within is None:
        within = coarsest_epsilon(dtypes + [x.dtype for x in found if x is not None]) ** (2 / 3)
    differences = [
        f"{field.name}: {text}"
        for (field, x), y in zip(with_fields(found, kernel._schema.outputs), wanted, strict=True)
        if x is not None and (text := difference(x, y, "the decomposition", within=within))
    ]
    if differences:
        heading = f"{kernel.__name__} and its decomposition differ"
        raise AssertionError("\n".join([heading, *differences]))


def real_function(kernel: type[Kernel], kernels: Kernels = ()) -> KernelFunction:
    """Returns the kernel's function. Raises ValueError if it would only run the decomposition."""
    function, platform = kernel_function(kernel, None, kernels), _bindings.jax().default_backend()
    if not targets_of(kernel, platform):
        raise ValueError(f"kernel: {kernel.__name__} has no target on {platform} to check")
    return function


def to_host(value: Any) -> Any:
    """Returns a NumPy copy of an array, or None for a token."""
    return None if _bindings.is_jax_token(value) else np.array(value)
