"""Runs polymorphic JAX exports on IREE, which knows none of XLA's pseudo-ops.

Needs the `jax` and `iree` extras.
"""

import jax
import numpy as np

import stablehlo_ext as sx


def export(function, *shapes, constraints=()):
    scope = jax.export.SymbolicScope(constraints)
    sizes = [jax.export.symbolic_shape(shape, scope=scope) for shape in shapes]
    specs = [jax.ShapeDtypeStruct(shape, np.float32) for shape in sizes]
    return jax.export.export(jax.jit(function))(*specs)


def pool(x):
    return jax.lax.reduce_window(x, -np.inf, jax.lax.max, (1, 3, 3), (1, 2, 2), "SAME")


def top_k(x, like):
    return jax.lax.top_k(x, like.shape[0])


if __name__ == "__main__":
    rng = np.random.default_rng(0)

    # Specialized: plain StableHLO for one size.
    images = rng.normal(size=(2, 7, 6)).astype(np.float32)
    module = export(pool, "b, h, w", constraints=["h >= 3", "w >= 3"])
    [pooled] = sx.evaluate(module, images, engine="iree")
    np.testing.assert_array_equal(pooled, pool(images))
    print("pooling, specialized: equal to JAX")

    # Decomposed: compiled once, for every size.
    module = export(top_k, "b, n", "k", constraints=["n >= k"])
    run = sx.compile(module, engine="iree", dynamic=True)
    for b, n, k in [(2, 9, 3), (5, 40, 11)]:
        x, like = rng.integers(-4, 4, (b, n)).astype(np.float32), np.zeros(k, np.float32)
        x[0, :3] = -0.0, np.nan, 0.0
        for got, expected in zip(run(x, like), top_k(x, like), strict=True):
            np.testing.assert_array_equal(got, expected)
        print(f"top-k, decomposed, at n = {n} and k = {k}: equal to JAX")
