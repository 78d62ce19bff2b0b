"""Arrays and helpers that the tests of JAX functions share."""

import re

import jax
import numpy as np

_RNG = np.random.default_rng(0)
X, W, B = (_RNG.normal(size=shape).astype(np.float32) for shape in [(4, 8, 3), 3, 3])
COLUMNS = np.int32([2, 0])
A, Z = ((_RNG.normal(size=(4, 8, n, 2)) @ [1, 1j]).astype(np.complex64) for n in (2, 3))


def assert_close(got, wanted):
    for x, y in zip(jax.tree.leaves(got), jax.tree.leaves(wanted), strict=True):
        np.testing.assert_allclose(x, y, rtol=1e-3, atol=1e-4, strict=True)


def assert_same(transform, ours, plain, *arrays):
    """Asserts that a transformation gives the same for a kernel as for its plain JAX version."""
    assert_close(jax.jit(transform(ours))(*arrays), jax.jit(transform(plain))(*arrays))


def loss(function):
    return lambda *arrays: sum((abs(y) ** 3).sum() for y in jax.tree.leaves(function(*arrays)))


def grad(function):
    """The gradient of a loss in all of the function's arguments."""
    return lambda *arrays: jax.grad(loss(function), range(len(arrays)))(*arrays)


def targets(text):
    return sorted(re.findall(r"custom_call @(t_\w+)", text))


def variant(kernel, **members):
    return type(kernel.__name__, (kernel,), members)
