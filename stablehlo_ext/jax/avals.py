"""Small questions about JAX's abstract values, which may be arrays or tokens."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from stablehlo_ext import _bindings
from stablehlo_ext.declarations.formulas import Arithmetic


def avals_of(arrays: Iterable[Any]) -> list[Any]:
    """Returns the aval of each array, token or tracer."""
    return list(map(_bindings.jax().typeof, arrays))


def shape_of(aval: Any) -> tuple[Any, ...] | None:
    """Returns the shape of an array, or None for a token."""
    return getattr(aval, "shape", None)


def is_inexact(aval: Any) -> bool:
    """Returns whether a value is a floating-point or complex array, and so has a derivative."""
    return hasattr(aval, "dtype") and _bindings.jax().dtypes.issubdtype(aval.dtype, np.inexact)


def is_symbolic(size: Any) -> bool:
    """Returns whether `size` is one of the symbolic sizes of a polymorphic export."""
    return bool(_bindings.jax().export.is_symbolic_dim(size))


def on_symbols() -> Arithmetic:
    """Returns the arithmetic of sizes that may be symbolic."""
    return Arithmetic(_bindings.jax().core.min_dim, _bindings.jax().core.max_dim)


def format_aval(aval: Any) -> str:
    """Formats a type for a message, as in `float32[2, 3]`."""
    return "a token" if shape_of(aval) is None else f"{aval.dtype}{list(aval.shape)}"


def spec_of(aval: Any) -> tuple[Any, ...]:
    """Returns the Explicit mesh axes of each dimension, with None for one that is not split."""
    spec = tuple(aval.sharding.spec) if shape_of(aval) else ()
    return spec + (None,) * (len(shape_of(aval) or ()) - len(spec))


def explicit_mesh(avals: Iterable[Any]) -> Any:
    """Returns the mesh over whose Explicit axes one of `avals` is split, or else None."""
    return next((aval.sharding.mesh for aval in avals if any(spec_of(aval))), None)


def named_sharding(mesh: Any, spec: Sequence[Any]) -> Any:
    """Returns the sharding with one entry of `spec` for each dimension."""
    jax = _bindings.jax()
    return jax.NamedSharding(mesh, jax.P(*spec))


def reshard(array: Any, mesh: Any, spec: Sequence[Any]) -> Any:
    """Returns `array` split as `spec` says over the Explicit axes of `mesh`."""
    jax = _bindings.jax()
    if spec_of(jax.typeof(array)) == tuple(spec):
        return array
    if isinstance(array, jax.core.Tracer) or not isinstance(array.sharding, jax.NamedSharding):
        return jax.sharding.reshard(array, named_sharding(mesh, spec))
    # Outside `jit` there may be no current mesh, and an abstract one names no devices.
    return jax.device_put(array, named_sharding(array.sharding.mesh, spec))
