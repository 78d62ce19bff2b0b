"""Shape-polymorphic JAX programs whose exports hold XLA's dynamic pseudo-ops.

JAX itself cannot call the exports of `topk_metadata` and `sharded_map_pool`, so expected values
come from `jax.jit(program.reference or program.fn)`.
"""

import dataclasses
import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental.xla_metadata import set_xla_metadata
from jax.sharding import AbstractMesh, AxisType, NamedSharding, PartitionSpec as P

f16, bf16, f32, i32, u32 = np.float16, jnp.bfloat16, np.float32, np.int32, np.uint32


@dataclasses.dataclass(frozen=True)
class Program:
    fn: Callable
    args: tuple  # one (symbolic shape, dtype) per argument
    dims: dict  # an example value for each dimension variable
    constraints: tuple = ()
    platforms: tuple = ("cpu",)
    reference: Callable | None = None  # the same function, where `jit` cannot run `fn`

    def poly_specs(self):
        scope = jax.export.SymbolicScope(self.constraints)
        return [
            jax.ShapeDtypeStruct(jax.export.symbolic_shape(shape, scope=scope), dtype)
            for shape, dtype in self.args
        ]

    def example_args(self, seed=0, **dims):
        """Shuffled distinct values, so that a top-k has one right answer."""
        rng, dims, out = np.random.default_rng(seed), {**self.dims, **dims}, []
        for spec, dtype in self.args:
            shape = [dims[d] if d in dims else int(d) for d in spec.replace(",", " ").split()]
            x = rng.permutation(int(np.prod(shape))).reshape(shape)
            if jnp.issubdtype(dtype, jnp.floating):
                x = (x - x.size // 2) / 16
            out.append(np.asarray(x).astype(dtype))
        return out


PROGRAMS: dict[str, Program] = {}


def program(*args, where=(), platforms=("cpu",), reference=None, **dims):
    def register(fn):
        PROGRAMS[fn.__name__] = Program(fn, args, dims, tuple(where), platforms, reference)
        return fn

    return register


@functools.cache
def export(name):
    p = PROGRAMS[name]
    return jax.export.export(jax.jit(p.fn), platforms=p.platforms)(*p.poly_specs())


# dynamic_top_k. An argument called `k` only carries the size k in its shape.


@program(("b, v", f32), ("b, k", f32), where=["v >= k"], b=2, v=11, k=3)
def topk_sampling(logits, noise):
    top, ids = lax.top_k(logits, noise.shape[1])
    pick = jnp.argmax(jax.nn.log_softmax(top) + noise, axis=1)
    return jnp.take_along_axis(ids, pick[:, None], axis=1)


@program(("t, e", bf16), ("k", i32), where=["e >= k"], t=5, e=8, k=2)
def topk_moe_bf16(router, k):
    gates, experts = lax.top_k(router, k.shape[0])
    load = jnp.zeros(router.shape[1], i32).at[experts].add(1)
    return jax.nn.softmax(gates.astype(f32)), experts, load


@program(("b, n", i32), ("m", i32), ("k", i32), where=["n >= m", "m >= k"], b=2, n=12, m=6, k=2)
def topk_rerank_ties(votes, m, k):
    shortlist, ids = lax.top_k(votes % 4, m.shape[0])  # ties: the lower index wins
    return ids, *lax.top_k(-shortlist, k.shape[0])


@program(("4, k", f32), ("k", f32), k=3)
def topk_in_scan(chunks, best):
    def merge(best, chunk):
        best, ids = lax.top_k(jnp.concatenate([best, chunk + 0.01]), best.shape[0])
        return best, ids

    return lax.scan(merge, best, chunks)


@program(("b, n", f32), ("k", i32), where=["n >= k"], b=2, n=8, k=3)
def topk_metadata(x, k):
    with set_xla_metadata(stage="router"):
        return lax.top_k(x, k.shape[0])


# dynamic_approx_top_k


@program(("q, 4", f32), ("n, 4", f32), ("k", i32), where=["n >= k"], q=2, n=20, k=3)
def approx_mips(queries, db, k):
    return lax.approx_max_k(queries @ db.T, k.shape[0])


@program(("q, 40", f32), where=["q <= 40"], platforms=("tpu",), q=3)
def approx_unaggregated_tpu(scores):
    # JAX refuses aggregate_to_topk=False with a symbolic k, so k is static
    # there (@ApproxTopK) and the dynamic op does the aggregation.
    coarse, _ = lax.approx_max_k(scores, 4, aggregate_to_topk=False)
    return lax.approx_max_k(coarse, scores.shape[0])[0]


@program(("2, n, 3", f16), ("k", i32), ("", i32), where=["n >= k"], n=9, k=2)
def approx_in_cond(x, k, flag):
    near = functools.partial(lax.approx_min_k, x, k.shape[0], reduction_dimension=1)
    far = functools.partial(lax.approx_max_k, x, k.shape[0], reduction_dimension=1)
    return lax.cond(flag > 0, lambda: near(), lambda: far())


# dynamic_reduce_window


@program(("b, h, w, 2", f32), where=["h >= 3", "w >= 3"], b=1, h=7, w=6)
def pool_max_same(x):
    return lax.reduce_window(x, -np.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")


@program(("b, n", f32), ("w", i32), ("s", i32), where=["n >= w"], b=2, n=12, w=4, s=2)
def pool_avg_window_stride(x, w, s):
    w, s = w.shape[0], s.shape[0]
    return lax.reduce_window(x, 0.0, lax.add, (1, w), (1, s), "VALID") / w


@program(("n", f32), ("w", i32), where=["n >= w"], n=10, w=3)
def pool_variadic_argmax(x, w):
    def pick(a, b):
        return lax.max(a[0], b[0]), lax.select(a[0] >= b[0], a[1], b[1])

    operands, inits = (x, jnp.arange(x.shape[0])), (f32(-np.inf), i32(-1))
    return lax.reduce_window(operands, inits, pick, w.shape, (1,), "VALID")


@program(("b, n", f32), platforms=("tpu",), b=2, n=6)
def cumsum_cummax_tpu(x):
    return lax.cummax(jnp.cumsum(x, axis=1), axis=0, reverse=True)


@program(("b, v", f32), ("k", i32), where=["v >= k"], platforms=("cpu", "tpu"), b=2, v=9, k=4)
def nucleus_multi_platform(logits, k):
    top, ids = lax.top_k(logits, k.shape[0])
    return jnp.where(jnp.cumsum(jax.nn.softmax(top), axis=1) < 0.8, ids, -1)


# dynamic_rng_bit_generator


@program(("4", u32), ("b, 6", f32), b=3)
def rng_dropout_rbg(seed, x):
    key = jax.random.wrap_key_data(seed, impl="rbg")
    return jnp.where(jax.random.bernoulli(key, 0.5, x.shape), 2 * x, 0)


@program(("4", u32), ("n", i32), n=5)
def rng_algorithms(state, n):
    alg = lax.RandomAlgorithm
    state, a = lax.rng_bit_generator(state, n.shape, np.uint8, alg.RNG_THREE_FRY)
    state, b = lax.rng_bit_generator(state, (2, *n.shape), np.uint16, alg.RNG_PHILOX)
    state, c = lax.rng_bit_generator(state, (a.size + b.size,), u32, alg.RNG_DEFAULT)
    return state, a, b, c


# Sharded: sdy.mesh and sdy.sharding around the pseudo-ops.

MESH = AbstractMesh((2,), ("data",), axis_types=(AxisType.Auto,))


@program(("4, n", f32), ("k", i32), where=["n >= k"], n=8, k=3)
def sharded_topk(x, k):
    def shard(y):
        return lax.with_sharding_constraint(y, NamedSharding(MESH, P("data")))

    return shard(lax.top_k(shard(x), k.shape[0])[0])


def pool_rows(y):
    return lax.reduce_window(y, 0.0, lax.add, (1, y.shape[1]), (1, 1), "SAME")


@program(("4, n", f32), reference=pool_rows, n=6)
def sharded_map_pool(x):
    return jax.shard_map(pool_rows, mesh=MESH, in_specs=P("data"), out_specs=P("data"))(x)


# Around the pseudo-ops: composites, other platforms' kernels, loops, gradients and odd dtypes.


@program(("b, 9", f32), b=2)
def topk_static_with_erf(x):
    return lax.top_k(jax.scipy.special.erf(x) + jnp.arcsinh(x) + jnp.tan(x / 9), 3)


@program(("n, 3", f32), ("k", i32), where=["n >= k"], n=6, k=2)
def topk_gradient(x, k):
    return jax.grad(lambda x: (lax.top_k(x.T, k.shape[0])[0] ** 2).sum())(x)


@program(("n", i32), ("k", i32), where=["n >= k"], n=7, k=4)
def topk_bool_in_while(x, k):
    def step(carry):
        return carry[0] + 1, lax.top_k(x > carry[0], k.shape[0])[1]

    return lax.while_loop(lambda carry: carry[0] < 3, step, (0, k))


@program(("b, n", f32), platforms=("cuda", "cpu", "tpu"), b=2, n=5)
def noise_multi_platform(x):
    return jnp.cumsum(x + jax.random.uniform(jax.random.key(0), x.shape), axis=1)


@program(("n", f32), ("w", i32), where=["n >= 2*w"], n=9, w=2)
def pool_dilated_complex(x, w):
    z = lax.complex(x, -2 * x)
    return lax.reduce_window(z, np.complex64(0), lax.add, w.shape, (2,), [(1, 2)], (2,), (2,))
