"""The declarations. The build runs this file to generate the C++ header."""

from typing import Any

import jax
import numpy as np

import stablehlo_ext as sx
from stablehlo_ext import jax as sx_jax


def reference(x: jax.Array, weight: jax.Array, *, eps: float) -> Any:
    scale = ((x * x).mean(-1) + eps) ** -0.5
    return x * scale[..., None] * weight, scale


def reference_backward(x: jax.Array, weight: jax.Array, scale: jax.Array, dy: jax.Array) -> Any:
    normalized, weighted = x * scale[..., None], dy * weight
    dx = scale[..., None] * (weighted - normalized * (weighted * normalized).mean(-1)[..., None])
    return dx, (dy * normalized).sum(tuple(range(x.ndim - 1)))


class RmsNorm(sx.Kernel):
    """Divides each row by its root mean square, and multiplies it by a weight for each column."""

    target = sx.ByPlatform(cpu="rms_norm_forward")

    x = sx.Operand(type="f32[*batch, d]")
    weight = sx.Operand(type="f32[d]")
    y = sx.Result(type="f32[*batch, d]")
    scale = sx.Result(type="f32[*batch]", residual=True)
    eps = sx.Attr(np.float32, default=1e-5)

    decompose = sx_jax.traced(reference)

    @sx.constraint("C1", "eps > 0")
    def _eps_is_positive(self) -> bool:
        return bool(self.eps > 0)

    @sx_jax.vjp
    def _backward(call: Any, dy: jax.Array) -> Any:
        return sx_jax.primitive(RmsNormBackward)(call.x, call.weight, call.scale, dy)


class RmsNormBackward(sx.Kernel):
    """Computes the cotangents of RmsNorm's operands from that of its result."""

    target = sx.ByPlatform(cpu="rms_norm_backward")

    x = sx.Operand(type="f32[*batch, d]")
    weight = sx.Operand(type="f32[d]")
    scale = sx.Operand(type="f32[*batch]")
    dy = sx.Operand(type="f32[*batch, d]")
    dx = sx.Result(type="f32[*batch, d]")
    dweight = sx.Result(type="f32[d]", combine="sum")
    normalized = sx.Scratch(type="f32[d]")

    decompose = sx_jax.traced(reference_backward)
