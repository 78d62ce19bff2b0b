"""What Core ML is handed gives JAX's numbers, and so does the program that it is converted to."""

import coreml_programs
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from exporting import assert_close, exported, on_jax
from jax import lax

import stablehlo_ext as sx

f32, i32, u32 = np.float32, np.int32, np.uint32
X = np.random.default_rng(0).normal(size=(4, 4)).astype(f32)
EDGES = i32([0, 1, -1, 5, 30, 31, 32, 2**31 - 1, -(2**31), 0x5A5A5A5A])


def layers(x):
    def loss(kernel):
        image = lax.conv(x[None, None], kernel, (1, 1), "SAME")
        return lax.reduce_window(image, -np.inf, lax.max, (1, 1, 2, 2), (1, 1, 2, 2), "VALID").sum()

    upsampled = lax.conv_transpose(x[None], x[:2, :, None], (2,), "SAME")
    return jax.grad(loss)(x[None, None, :3, :3]), upsampled, jax.nn.softmax(x @ x.T), x.argmax(1)


def indexing(x):
    order = jnp.argsort(x[0])
    return (
        x[order],
        x.at[:, order // 2].add(x),
        jnp.cumsum(order),
        jnp.searchsorted(x[0, order], x[1]),
    )


def control_flow(x):
    def step(state, row):
        total, last = state
        return (lax.cond(row[0] > 0, lambda: total + last * last, lambda: -total), row), total

    return lax.scan(step, (jnp.zeros(4), jnp.zeros(4)), x), jnp.linalg.solve(x, x[0])


def integers(x):
    a, b = jnp.repeat(x, x.size), jnp.tile(x, x.size)
    p, q = a.astype(u32), b.astype(u32)
    unsigned = [y.astype(i32) for y in (p + q, p - q, -p, p // 8, p % 8, p >> q, p < q)]
    return *unsigned, a << b, a << 3, a << 31, a >> b, a ^ b, lax.population_count(a)


PROGRAMS = [(layers, X), (indexing, X), (control_flow, X), (integers, EDGES)]
programs = pytest.mark.parametrize(("fn", "x"), PROGRAMS, ids=[fn.__name__ for fn, _ in PROGRAMS])


def fitted(fn, *arrays):
    return sx.decompose(sx.specialize(exported(fn, arrays), consumer="coreml"), consumer="coreml")


@programs
def test_the_module_gives_the_numbers_of_jax(fn, x):
    assert_close(sx.evaluate(fitted(fn, x), x), on_jax(fn, x))


@pytest.mark.slow
@programs
def test_the_converted_program_gives_the_numbers_of_jax(fn, x):
    assert_close(coreml_programs.run(fitted(fn, x), x), on_jax(fn, x))


@pytest.mark.slow
@pytest.mark.parametrize(
    "fn",
    [lambda x: jax.random.bits(jax.random.key(x[0])), lambda x: x.astype(u32).prod()],
    ids=["random bits", "a product"],
)
def test_what_needs_integers_to_wrap_is_refused(fn):
    with pytest.raises(ValueError, match=r"on ui32 .*: it needs integers to wrap around"):
        fitted(fn, EDGES)


def test_dynamic_shapes_are_one_obstacle():
    module = exported(lambda x: jnp.cumsum(jnp.log(x)), [X[0]], "n")
    with pytest.raises(ValueError, match=r"dynamic shapes .*: specialize the module first"):
        sx.decompose(module, consumer="coreml")
    [obstacle] = sx.summary(module, consumer="coreml").obstacles
    assert "specialize" in obstacle.what


def test_a_high_rank_in_the_signature_is_refused():
    with pytest.raises(ValueError, match="tensors of more than 5 dimensions"):
        fitted(jnp.sin, np.zeros([2] * 6, f32))
