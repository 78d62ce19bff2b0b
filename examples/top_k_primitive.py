"""A JAX primitive that lowers to `dynamic_top_k`, with a symbolic k. Needs the `jax` extra."""

import jax
import jax.extend
import numpy as np
from jax.interpreters import mlir

import stablehlo_ext as sx
from stablehlo_ext import jax as sx_jax

largest_p = jax.extend.core.Primitive("largest")
largest_p.def_abstract_eval(lambda x, *, k: x.update(shape=(*x.shape[:-1], k)))


def largest_lowering(ctx, x, *, k):
    # XLA resolves the pseudo-op when it refines a polymorphic export, and not under plain `jit`.
    if not jax.export.is_symbolic_dim(k):
        return mlir.lower_fun(lambda x: jax.lax.top_k(x, k)[:1])(ctx, x)
    return [sx.dynamic_top_k(x, sx_jax.size_value(ctx, k)).values]


mlir.register_lowering(largest_p, largest_lowering)


@jax.jit
def upper_half(x):
    return largest_p.bind(x, k=x.shape[-1] // 2)


if __name__ == "__main__":
    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, 2*h"), np.float32)
    exported = jax.export.export(upper_half)(spec)
    print(*sx.DynamicTopKOpAdaptor.find(sx.parse(exported)))
    for n in (4, 10):
        x = np.random.default_rng(n).normal(size=(2, n)).astype(np.float32)
        expected = -np.sort(-x)[:, : n // 2]
        np.testing.assert_array_equal(exported.call(x), expected)
        np.testing.assert_array_equal(upper_half(x), expected)
        print(f"export and jit at n = {n}: equal to NumPy")
