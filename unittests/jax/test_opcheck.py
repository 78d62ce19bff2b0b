import re

import numpy as np
import pytest
from extension_kernels import Pick, Repeat, ScaleEach, Softmax, SoftmaxBackward, softmax_backward
from jax_support import COLUMNS, A, W, X, Z, variant
from support import slow

import stablehlo_ext as sx
from stablehlo_ext import jax as sx_jax

pytestmark = pytest.mark.usefixtures("library")
BACKWARD = X[0], W, abs(X[0, :, 0]) + 1, X[1]


@pytest.mark.slow
@pytest.mark.parametrize(
    "kernel", [Softmax, variant(Softmax, decompose=None), Pick, ScaleEach, Repeat]
)
def test_right_kernels_pass_on_drawn_operands(kernel):
    assert sx_jax.opcheck(kernel) >= 7


def wrong_vjp(call, dy):
    dx, dw, _ = softmax_backward(call.x, call.w, call.total, dy, None)
    return dx, 1.2 * dw


@pytest.mark.parametrize(
    ("kernel", "operands", "failed"),
    [
        (variant(SoftmaxBackward, dw=sx.Result(type="f32[d]", combine="max")), BACKWARD, "combine"),
        (variant(Softmax, _backward=sx_jax.vjp(wrong_vjp), decompose=None), (X[0], W), "vjp"),
        *[
            slow(*case)
            for case in [
                (variant(Softmax, _backward=sx_jax.vjp(wrong_vjp)), (X[0], W), "vjp"),
                (variant(Softmax, _backward=sx_jax.jvp(lambda c, dx, *_: dx)), (X[0], W), "jvp"),
                (
                    variant(
                        Softmax,
                        d=sx.Size(independent=True),
                        total=sx.Result(type="f32[*batch]", residual=True, combine="sum"),
                    ),
                    (X[0], W),
                    "independence",
                ),
                (
                    variant(SoftmaxBackward, decompose=sx_jax.traced(lambda x, w, *_: (x, w, w))),
                    BACKWARD,
                    "decomposition",
                ),
                (
                    variant(
                        Pick,
                        _in_a=sx_jax.transpose("a")(lambda c, dy: dy * c.x[:, c.columns].conj()),
                    ),
                    (COLUMNS, A[0], Z[0]),
                    "transpose",
                ),
            ]
        ],
    ],
)
def test_only_the_check_that_fails_is_named(kernel, operands, failed):
    with pytest.raises(AssertionError) as raised:
        sx_jax.opcheck(kernel, inputs=[operands])
    assert re.match(
        rf"\w+ fails {failed} \(1 calls tested\)\n  {failed}, on \w+: ", str(raised.value)
    )


def test_what_cannot_be_tested_is_an_error():
    with pytest.raises(ValueError, match="no target on cpu"):
        sx_jax.opcheck(variant(Repeat, target=sx.ByPlatform(cuda="t_repeat")))
    with pytest.raises(ValueError, match="x: has no pattern to draw from; pass inputs="):
        sx_jax.opcheck(variant(Repeat, x=sx.Operand()))
    with pytest.raises(ValueError, match=r"\(w\): expects f32\[d\]"):
        sx_jax.opcheck(Softmax, inputs=[(X, np.float32([1]))])
    never = variant(Repeat, never=sx.constraint("C1", "times < 0")(lambda self: self.times < 0))
    with pytest.raises(ValueError, match="tested no call of Repeat.*C1"):
        sx_jax.opcheck(never, inputs=[(W,)], attributes={"times": 2})
