"""A declaration for the tests of `--load`."""

import numpy as np

import stablehlo_ext as sx
from stablehlo_ext import jax as sx_jax


def rms_norm(x, weight, *, eps):
    return x * ((x * x).mean(-1, keepdims=True) + eps) ** -0.5 * weight


class RmsNorm(sx.Kernel):
    """Each row over its root mean square, times a weight for each column."""

    target = "rms_norm"

    x = sx.Operand(type="f32[*batch, d]")
    weight = sx.Operand(type="f32[d]")
    y = sx.Result(type="f32[*batch, d]", aliases="x")
    eps = sx.Attr(np.float32, default=1e-5)

    @sx.constraint("C1", "eps > 0")
    def _positive(self):
        return self.eps > 0

    decompose = sx_jax.traced(rms_norm)
