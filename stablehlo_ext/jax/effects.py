"""The JAX effects of an effectful kernel, and their tokens at lowering."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from stablehlo_ext import _bindings
from stablehlo_ext.declarations.kernel import Kernel


def effects_of(kernel: type[Kernel]) -> frozenset[Any]:
    """Returns the effects that a call of `kernel` has in a jaxpr."""
    if kernel._schema.is_ordered:
        return frozenset([ordered_effect()])
    return _ffi_effects() if kernel.effectful else frozenset()


@functools.cache
def _ffi_effects() -> frozenset[Any]:
    """Returns the effect of JAX's own FFI calls, which has no public name."""
    jax = _bindings.jax()
    return frozenset(jax.make_jaxpr(jax.ffi.ffi_call("any", (), has_side_effect=True))().effects)


@functools.cache
def ordered_effect() -> Any:
    """Returns the one effect that all ordered kernels share, and registers it with JAX."""
    callback = functools.partial(_bindings.jax("experimental").io_callback, ordered=True)
    [callback_effect] = _bindings.jax().make_jaxpr(lambda: callback(lambda: None, None))().effects

    # JAX's tables of effects go by isinstance, so a subclass is allowed wherever its base is.
    class KernelOrder(type(callback_effect)):  # type: ignore[misc]
        # A saved export stores this name, and is loaded by making an equal instance.
        __module__, __qualname__ = "stablehlo_ext", "KernelOrder"

        def __eq__(self, other: object) -> bool:
            return isinstance(other, KernelOrder)

        def __hash__(self) -> int:
            return hash(KernelOrder)

        def __str__(self) -> str:
            return "KernelOrder"

    _bindings.jax("interpreters.mlir").lowerable_effects.add_type(KernelOrder)
    return KernelOrder()


def lower_function(ctx: Any, function: Any, values: Sequence[Any], *, name: str) -> list[Any]:
    """Lowers `function(*arrays)`, a rule or the decomposition of the kernel `name`, in place."""
    lower_fun = _bindings.jax("interpreters.mlir").lower_fun
    try:
        return list(lower_fun(lambda *xs: function(*xs), multiple_results=True)(ctx, *values))
    except KeyError as error:  # JAX looked for a token that it was never asked to supply.
        if not (error.args and _bindings.is_jax_effect(error.args[0])):
            raise
        raise ValueError(
            f"{name}'s decomposition or jvp rule has the ordered effect {error.args[0]}, which "
            f'{name} lacks. Only a kernel with effectful = "ordered" may make ordered calls there.'
        ) from None
