"""RMS normalization for JAX, with C++ kernels for the forward and the backward pass."""

from pathlib import Path

import jax

from stablehlo_ext import jax as sx_jax

from .kernels import RmsNorm, RmsNormBackward

__all__ = ["RmsNorm", "rms_norm"]

sx_jax.register(Path(__file__).with_name("libhandlers.so"), RmsNorm, RmsNormBackward)


@sx_jax.function(RmsNorm)
def rms_norm(x: jax.Array, weight: jax.Array, *, eps: float = 1e-5) -> jax.Array:
    """Divides `x` by its root mean square along the last axis, and multiplies it by `weight`."""
    raise NotImplementedError
