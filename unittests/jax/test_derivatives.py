import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from extension_kernels import Pick, Repeat, ScaleEach, Softmax, pick, softmax
from jax_support import (
    COLUMNS,
    A,
    B,
    W,
    X,
    Z,
    assert_close,
    assert_same,
    grad,
    loss,
    targets,
    variant,
)
from support import slow

import stablehlo_ext as sx
from stablehlo_ext import jax as sx_jax

pytestmark = pytest.mark.usefixtures("library")


def jvp(f):
    return lambda *xs: jax.jvp(f, xs, tuple(x * x for x in xs))


def mapped(f):
    return lambda x, *rest: jax.vmap(lambda x: f(x, *rest), 1)(jnp.stack([x, 2 * x], 1))


def scanned(f):
    return lambda x, *rest: jax.lax.scan(lambda c, _: (f(c, *rest), None), x, length=2)[0]


TRANSFORMS = [
    pytest.param(lambda f: grad(mapped(f)), id="grad of vmap"),
    pytest.param(lambda f: grad(grad(f)), id="grad of grad"),
    slow(jvp, id="jvp"),
    slow(lambda f: mapped(grad(f)), id="vmap of grad"),
    slow(lambda f: grad(mapped(jax.jit(f))), id="grad of vmap of jit"),
    slow(lambda f: grad(jax.checkpoint(scanned(f))), id="grad of checkpoint of scan"),
    slow(lambda f: grad(grad(scanned(jax.checkpoint(f)))), id="grad of grad of scan"),
    slow(lambda f: jvp(mapped(grad(f))), id="jvp of vmap of grad"),
    slow(lambda f: grad(jvp(jax.jit(f))), id="grad of jvp"),
    slow(lambda f: jvp(jvp(grad(f))), id="third order"),
]


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_a_vjp_with_a_residual_scratch_and_an_optional_operand(transform):
    assert_same(transform, sx_jax.primitive(Softmax), softmax, X, W, B)


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_transposes_with_complex_integer_and_aliased_operands(transform):
    ours, plain = (functools.partial(f, COLUMNS) for f in (sx_jax.primitive(Pick), pick))
    assert_same(transform, ours, plain, A[0] / 2, Z[0] / 2)


def test_the_backward_kernel_runs_without_the_optional_operand():
    gradient = grad(sx_jax.primitive(Softmax))
    assert targets(jax.jit(gradient).lower(X, W).as_text()) == ["t_softmax", "t_softmax_backward"]
    assert_close(gradient(X, W), jax.jit(grad(softmax))(X, W))


def test_a_group_in_which_one_member_varies():
    def ours(x):
        return sx_jax.primitive(ScaleEach)([x, W], by=3)

    assert_same(lambda f: lambda x: (grad(f)(x), jvp(f)(x)), ours, lambda x: (3 * x, 3 * W), B)


def with_jvp(rule, **members):
    return sx_jax.primitive(variant(Softmax, _backward=sx_jax.jvp(rule), **members))


def softmax_jvp(call, dx, dw, dbias, y):
    assert dbias is None
    dz = dx * call.w + call.x * dw
    return y * (dz - (dz * y).sum(-1, keepdims=True))


def test_a_second_derivative_needs_the_decomposition_only_if_the_rule_reads_a_residual():
    from_result = with_jvp(lambda c, *ts: softmax_jvp(c, *ts, c.y), decompose=None)
    assert_same(lambda f: grad(grad(f)), from_result, softmax, X, W)
    from_residual = with_jvp(
        lambda c, *ts: softmax_jvp(c, *ts, jnp.exp(c.x * c.w) / c.total[..., None]), decompose=None
    )
    with pytest.raises(TypeError, match="Softmax has no second .* residual total. Add a decomp"):
        jax.eval_shape(grad(grad(from_residual)), X, W)


def test_a_missing_derivative_says_what_to_add():
    with pytest.raises(TypeError, match="Softmax has a vjp rule.*add a jvp rule"):
        jax.jit(jvp(sx_jax.primitive(variant(Softmax, decompose=None)))).lower(X, W)
    with pytest.raises(TypeError, match="Pick has no derivative with respect to x. Add a vjp"):
        jax.eval_shape(
            grad(lambda *xs: sx_jax.primitive(variant(Pick, _in_x=None))(COLUMNS, *xs)), A[0], Z[0]
        )
    with pytest.raises(TypeError, match='Softmax cannot be transposed in x.*@transpose\\("x"\\)'):
        jax.eval_shape(jax.linear_transpose(lambda x: sx_jax.primitive(Softmax)(x, W), X), X)


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        (lambda call, dy: dy, r"Softmax's vjp must give a cotangent for each of \(x, w, bias\)"),
        (lambda call, dy: (dy, dy), r"cotangent of w as float32\[3\], got float32\[4, 8, 3\]"),
        (lambda call, dy: (dy.astype(int), None), "cotangent of x as float32.*got int32"),
        (lambda call, dy: ("dx", None), "cotangent of x as .* got str"),
    ],
)
def test_what_a_rule_gives_is_checked(rule, cause):
    kernel = variant(Softmax, _other_name=sx_jax.vjp(rule))
    with pytest.raises(TypeError, match=cause):
        jax.eval_shape(grad(sx_jax.primitive(kernel)), X, W)


def test_what_a_transpose_can_read():
    seen = []

    @sx_jax.transpose("x")
    def rule(call, dy):
        seen.extend([call.times, call.batch, call.twice, hasattr(call, "x"), hasattr(call, "y")])
        return (dy.sum(-1),)

    kernel = variant(Repeat, rule=rule, twice=sx.Size(value=lambda self: 2 * self.times))
    gradient = jax.grad(loss(functools.partial(sx_jax.primitive(kernel), times=2)))
    assert_close(jax.jit(gradient)(W), np.float32(6) * W * abs(W))
    assert seen == [2, (3,), 4, False, False]


def test_a_rule_and_a_traced_decomposition_may_be_static_methods():
    rule = staticmethod(sx_jax.vjp(staticmethod(lambda call, dy: 5 * dy[..., 0])))
    kernel = variant(Repeat, rule=rule, decompose=staticmethod(Repeat.decompose))
    gradient = jax.grad(lambda x: sx_jax.primitive(kernel)(x, times=1).sum())
    assert jax.jit(gradient)(W).tolist() == [5, 5, 5]
    with sx.module() as module:
        sx.function("main", [W])(lambda x: kernel.build(x, times=1).y)
    assert kernel.find(sx.decompose(module, kernels=[kernel])) == []


@pytest.mark.parametrize("mark", [sx_jax.vjp, sx_jax.transpose("x")])
def test_a_rule_does_not_run_for_a_result_that_the_loss_ignores(mark):
    repeat = sx_jax.primitive(variant(Repeat, rule=mark(lambda call, dy: jnp.inf * dy.sum(-1))))
    both = jax.jit(lambda x: (repeat(x, times=1), x.sum()))
    assert jax.grad(lambda x: both(x)[1])(W).tolist() == [1, 1, 1]
