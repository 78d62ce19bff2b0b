"""Random loops and conditionals give exactly XLA's results on each engine."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import random_loops

import stablehlo_ext as sx

# The seeds after the first few have each shown a bug.
STATIC_SEEDS = [*range(30), 56, 105, 148]


@pytest.mark.parametrize("seed", range(3))
def test_on_the_interpreter(seed):
    assert random_loops.difference(seed, "interpreter") is None


@pytest.mark.slow
@pytest.mark.parametrize("seed", STATIC_SEEDS)
def test_on_iree(seed):
    assert random_loops.difference(seed, "iree") is None


@pytest.mark.slow
@pytest.mark.parametrize("seed", [*range(10), 12, 23, 64])
def test_on_iree_at_dynamic_sizes(seed):
    assert random_loops.difference(seed, "iree", is_dynamic=True) is None


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(20))
def test_on_litert(seed):
    assert random_loops.difference(seed, "litert") is None


@pytest.mark.slow
@pytest.mark.parametrize(
    "function",
    [jax.grad(lambda a: jnp.linalg.slogdet(a)[1]), lambda a: jnp.linalg.solve(a, a[0])],
    ids=["slogdet's gradient", "solve"],
)
def test_long_chains_of_loops_at_dynamic_sizes(function):
    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, n"), np.float32)
    run = sx.compile(jax.export.export(jax.jit(function))(spec), engine="iree", dynamic=True)
    for size in (2, 5):
        a = np.random.default_rng(0).normal(size=(size, size)).astype(np.float32)
        np.testing.assert_allclose(run(a)[0], function(a), atol=1e-4)


@pytest.mark.slow
def test_loops_whose_results_go_unused():
    """With a constant rate, the results of one of the sampler's two loops are never used."""
    function, key = jax.jit(lambda key: jax.random.poisson(key, 4.0, (3,))), np.uint32([1, 2])
    [found] = sx.evaluate(jax.export.export(function)(key), key, engine="iree")
    np.testing.assert_array_equal(found, function(key))


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_a_loop_that_updates_a_complex_matrix(dtype):
    a = np.array([[1, 2j], [3, 4]], dtype)
    with jax.enable_x64(True):
        export = jax.export.export(jax.jit(jnp.linalg.inv))(a)
    [found] = sx.evaluate(export, a, engine="iree")
    np.testing.assert_allclose(found, np.linalg.inv(a), 10 * np.finfo(dtype).eps)
