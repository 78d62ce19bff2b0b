"""The declarations of a small extension. Its handlers are in extension_handlers.cc."""

import dataclasses
import enum

import jax.numpy as jnp
import numpy as np

import stablehlo_ext as sx
from stablehlo_ext import jax as sx_jax

f32 = np.float32


def softmax_and_total(x, w, bias):
    exponentials = jnp.exp(x * w if bias is None else x * w + bias)
    total = exponentials.sum(-1)
    return exponentials / total[..., None], total


def softmax(x, w, bias=None):
    return softmax_and_total(x, w, bias)[0]


def softmax_backward(x, w, total, dy, bias):
    y = jnp.exp(x * w if bias is None else x * w + bias) / total[..., None]
    dz, batch = y * (dy - (dy * y).sum(-1, keepdims=True)), tuple(range(x.ndim - 1))
    return dz * w, (dz * x).sum(batch), dz.sum(batch)


class Softmax(sx.Kernel):
    """Has an optional operand, a residual, and scratch that grows with the batch."""

    target = sx.ByPlatform(cpu="t_softmax", cuda="t_softmax_cuda")
    x = sx.Operand(type="f32[*batch, d]")
    w = sx.Operand(type="f32[d]")
    bias = sx.Operand(type="f32[d]", optional=True)
    work = sx.Scratch(type="f32[*batch, d]")
    total = sx.Result(type="f32[*batch]", residual=True)
    y = sx.Result(type="f32[*batch, d]")
    decompose = sx_jax.traced(lambda x, w, bias: softmax_and_total(x, w, bias)[::-1])

    @sx_jax.vjp
    def _backward(call, dy):
        return sx_jax.primitive(SoftmaxBackward)(call.x, call.w, call.total, dy, call.bias)


class SoftmaxBackward(sx.Kernel):
    target = "t_softmax_backward"
    x = sx.Operand(type="f32[*batch, d]")
    w = sx.Operand(type="f32[d]")
    total = sx.Operand(type="f32[*batch]")
    dy = sx.Operand(type="f32[*batch, d]")
    bias = sx.Operand(type="f32[d]", optional=True)
    dx = sx.Result(type="f32[*batch, d]")
    dw = sx.Result(type="f32[d]", combine="sum")
    dbias = sx.Result(type="f32[d]", combine="sum")
    work = sx.Scratch(type="u8[nbytes]")
    d = sx.Size()
    nbytes = sx.Size(value=lambda self: 4 * self.d)
    decompose = sx_jax.traced(softmax_backward)


def pick(columns, a, x):
    return x[:, columns] * a


class Pick(sx.Kernel):
    """Has integer and complex operands, is bilinear, and has no decomposition."""

    target = "t_pick"
    columns = sx.Operand(type="s32[k]")
    a = sx.Operand(type="c64[rows, k]")
    x = sx.Operand(type="c64[rows, n]")
    y = sx.Result(type="c64[rows, k]", aliases="a")
    rows = sx.Size(independent=True)

    @sx_jax.transpose("a")
    def _in_a(call, dy):
        return sx_jax.primitive(Pick)(call.columns, dy, call.x)

    @sx_jax.transpose("x")
    def _in_x(call, dy):
        return (dy * call.a) @ (call.columns[:, None] == jnp.arange(call.n)).astype(dy.dtype)


class ScaleEach(sx.Kernel):
    """Has groups, and an attribute of the call's dtype."""

    target = {f32: "t_scale_f32", np.int64: "t_scale_s64"}  # noqa: RUF012
    T = sx.Element(f32, np.int64)
    xs = sx.Operands(type="T[*batch]")
    ys = sx.Results(type="T[*batch]")
    by = sx.Attr(T, default=2)

    def decompose(self):
        return [sx.Tensor(x) * self.by for x in self.xs]

    @sx_jax.transpose("xs")
    def _back(call, dys):
        return list(sx_jax.primitive(ScaleEach)(dys, by=call.by))


class Repeat(sx.Kernel):
    """Has a size that the caller passes."""

    target = "t_repeat"
    x = sx.Operand(type="f32[*batch]")
    y = sx.Result(type="f32[*batch, times]")
    times = sx.Size()
    decompose = sx_jax.traced(lambda x, *, times: jnp.broadcast_to(x[..., None], (*x.shape, times)))


class Count(sx.Kernel):
    """Returns a running total of the sizes of its operands, so the order of its calls shows."""

    target = "t_count"
    effectful = "ordered"
    x = sx.Operand(type="f32[n]")
    more = sx.Operand(type="f32[m]", optional=True)
    total = sx.Result(type="s32[]")
    work = sx.Scratch(type="f32[n]")
    reset = sx.Attr(bool, default=False)


class Mode(enum.IntEnum):
    FAST = 1
    EXACT = -2


@dataclasses.dataclass(frozen=True)
class Tile:
    rows: np.uint8 = 4
    mode: Mode = Mode.FAST


@dataclasses.dataclass(frozen=True)
class Plan:
    tile: Tile = dataclasses.field(default_factory=Tile)
    gain: np.float32 = 0.5


class Echo(sx.Kernel):
    """Returns its attributes. A backslash must not continue this comment: \\"""

    target = "t_echo"
    y = sx.Result(type="f32[6]")
    plan = sx.Attr(Plan, default=Plan())
    function = sx.Attr(bytes, default=b"")
    table = sx.Attr(np.int16, default=[[1, 2], [3, 4]])
    doubled = sx.Attr(np.int32, value=lambda self: 2 * len(self.function))


KERNELS = Softmax, SoftmaxBackward, Pick, ScaleEach, Repeat, Count, Echo
