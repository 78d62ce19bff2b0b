"""Each program is decomposed once with its shapes dynamic, and then gives JAX's numbers."""

import jax
import jax.numpy as jnp
import jax.scipy.special as special
import numpy as np
import pytest
from exporting import assert_close, decomposed, exported, on_iree, on_jax, plain
from jax import lax
from support import build, op_names, slow

import stablehlo_ext as sx
from stablehlo_ext import stablehlo


def numbers(*shape):
    return np.random.default_rng(sum(shape)).normal(size=shape).astype("f")


def argmax_pool(x):
    def first(a, b):
        return tuple(lax.select(a[0] >= b[0], *pair) for pair in zip(a, b, strict=True))

    where = lax.broadcasted_iota(np.int32, x.shape, 1)
    return lax.reduce_window(
        (jnp.round(x), where), (-np.inf, np.int32(-1)), first, (2, 3), (1, 2), "SAME"
    )


def branching_pool(x):
    def larger(a, b):
        return lax.cond(a > b, lambda: a, lambda: b)

    return lax.reduce_window(x, -np.inf, larger, (1, x.shape[1]), (1, 1), "SAME")


def convolve(x):
    image, kernel = jnp.stack([x, -x, x * x, x + 1])[None], numbers(6, 2, 2, 3)
    return lax.conv_general_dilated(
        image, kernel, (2, 1), [(1, 2), (3, 2)], (1, 2), (1, 2), feature_group_count=2
    )


PROGRAMS = {
    "running sums": lambda x: (
        jnp.cumsum(x, 1),
        lax.cummax(x, 0, reverse=True),
        lax.cumlogsumexp(x, 1),
    ),
    "a window with two inputs": argmax_pool,
    "a dilated window": lambda x: lax.reduce_window(
        x, 0.0, lax.add, (2, x.shape[1]), (2, 1), [(2, 1), (x.shape[1], 3)], (2, 1), (1, 2)
    ),
    "a window with an initial value": lambda x: lax.reduce_window(
        x, 5.0, lambda a, b: a + b, (1, x.shape[1]), (1, 1), "VALID"
    ),
    "reshapes": lambda x: (x.reshape(-1), x.T.reshape(x.shape), jnp.tile(x, (2, 1))[:, None]),
    "pads": lambda x: lax.pad(x, 7.0, [(x.shape[1], 0, 1), (-1, 2, x.shape[0])]),
    "slices": lambda x: (
        x[:, ::2],
        x[::-1, -1],
        lax.dynamic_slice(x, (jnp.argmax(x[:, 0]), 9), (1, x.shape[1])),
    ),
    "updates": lambda x: lax.dynamic_update_slice(x, -x[:1], (jnp.argmax(x[:, 0]), 0)),
    "gathers": lambda x: (x[jnp.array([0, 9, -1])], jnp.take_along_axis(x, jnp.argsort(x), 1)),
    "scatters": lambda x: (
        x.at[jnp.array([0, 0, 99])].add(1.0),
        jax.vmap(lambda r: r.at[r.argmax()].set(9.0))(x),
    ),
    "products": lambda x: (
        x @ x[0],
        x[0] @ x[0],
        jnp.einsum("ab,cb,ad->acd", x, x, x),
        jnp.einsum("ab,ab", x, x),
    ),
    "a convolution": convolve,
    "a kernel of any size": lambda x: lax.conv_general_dilated(
        jnp.stack([x, -x])[:, None],
        jnp.stack([x, x * x])[:, None],
        (1, 1),
        [(1, 1), (0, 2)],
        batch_group_count=2,
    ),
    "a loop": lambda x: lax.fori_loop(
        0, 3, lambda _, s: (s[0] + s[1] + x, s[0] * s[1] + 1), (jnp.zeros_like(x),) * 2
    ),
    "a scan": lambda x: lax.scan(lambda c, r: ((c[1] + r, c[0] * r), c[0]), (x[0] * 0,) * 2, x),
    "a branch": lambda x: lax.cond(x[0, 0] > 0, lambda: (x + 1, x * x), lambda: (x, -x)),
    "random numbers": lambda x: [
        jax.random.uniform(key, x.shape) for key in jax.random.split(jax.random.key(1))
    ],
    "special functions": lambda x: (
        special.erf(x),
        special.gammaln(abs(x) + 1),
        jnp.arctan(x),
        jnp.sinh(x),
        jnp.nextafter(x, 0),
    ),
    "a barrier": lambda x: lax.optimization_barrier(x + 1) * 2,
}
SIZES = [(1, 1), (3, 4), (2, 9)]


@pytest.mark.parametrize("engine", ["interpreter", slow("iree")])
@pytest.mark.parametrize("name", PROGRAMS)
def test_one_rewrite_serves_every_size(name, engine):
    module = plain(exported(PROGRAMS[name], [numbers(1, 1)], "m, n"))
    run = on_iree(module) if engine == "iree" else lambda x: sx.evaluate(module, x)
    for shape in SIZES:
        assert_close(run(numbers(*shape)), on_jax(PROGRAMS[name], numbers(*shape)))


def test_a_window_whose_body_has_control_flow():
    x = numbers(2, 5)
    expected = lax.reduce_window(x, -np.inf, lax.max, (1, 5), (1, 1), "SAME")
    assert_close(decomposed(branching_pool, x, shapes="m, n"), [expected])


def test_a_running_sum_holds_nothing_quadratic():
    module = sx.specialize(plain(exported(jnp.cumsum, [numbers(1)], "n")), "f32[100000]")
    assert "100000x100000" not in str(module)
    assert sx.evaluate(module, np.ones(100000, "f"), engine="xla")[0][-2:].tolist() == [
        99999,
        100000,
    ]


def pooling_gradient(window, strides, padding):
    def pool(x):  # Rounding makes ties.
        return (lax.reduce_window(x, -np.inf, lax.max, window, strides, padding) ** 2).sum()

    return lambda x: jax.grad(pool)(jnp.round(x))


FAR = np.int32([7, 1, 10**8, -20])
WITH_A_BATCH = {
    "gathers outside": lambda x: (
        jnp.take(x, FAR, axis=1, mode="clip"),
        jnp.take(x, FAR, axis=2, fill_value=5),
        x[:, FAR, FAR[::-1]],
        x[0][FAR.astype(np.uint32)],
    ),
    "the gradient of a pool": pooling_gradient((1, 2, 2), (1, 2, 2), "VALID"),
    "the gradient of a pool that overlaps": pooling_gradient((1, 3, 3), (1, 1, 2), "SAME"),
    "an update for each row": jax.vmap(
        lambda x: lax.dynamic_update_slice(x, -x[:2, :3], (x[:, 0].argmax(), x[0].argmax()))
    ),
    "a strided slice, reversed": lambda x: jnp.concatenate(
        [x[..., ::2], x[..., 1::2][..., ::-1]], 2
    ),
    "pads that cut": lambda x: lax.pad(x, 3.0, [(0, 0, 0), (-1, 2, 0), (1, -2, 1)]),
    "a convolution in groups": lambda x: lax.conv_general_dilated(
        x, numbers(4, 2, 3), (1,), "SAME", feature_group_count=2
    ),
}


@pytest.mark.parametrize("engine", ["interpreter", slow("iree")])
@pytest.mark.parametrize("shapes", [None, "b, 4, 6"])
@pytest.mark.parametrize("name", WITH_A_BATCH)
def test_forms_that_iree_refuses_or_gets_wrong(name, shapes, engine):
    fn, x = WITH_A_BATCH[name], numbers(3, 4, 6)
    assert_close(decomposed(fn, x, shapes=shapes, engine=engine), on_jax(fn, x))


def test_pooling_never_selects_padding():
    module = sx.parse("""func.func @main(%x: tensor<2xf32>, %s: tensor<5xf32>, %z: tensor<f32>) -> tensor<2xf32> {
      %r = "stablehlo.select_and_scatter"(%x, %s, %z) ({
        ^bb0(%a: tensor<f32>, %b: tensor<f32>):
          %c = stablehlo.compare GE, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
          stablehlo.return %c : tensor<i1>
      }, {
        ^bb0(%a: tensor<f32>, %b: tensor<f32>):
          %c = stablehlo.add %a, %b : tensor<f32>
          stablehlo.return %c : tensor<f32>
      }) {window_dimensions = array<i64: 2>, padding = dense<2> : tensor<1x2xi64>}
        : (tensor<2xf32>, tensor<5xf32>, tensor<f32>) -> tensor<2xf32>
      return %r : tensor<2xf32> }""")
    assert "stablehlo.select_and_scatter" not in op_names(plain(module))
    assert sx.evaluate(plain(module), [-1, -2], [1, 2, 4, 8, 16], 100)[0].tolist() == [106, 108]


@pytest.mark.slow
def test_iree_leaves_out_what_a_static_scatter_would_put_outside():
    def count(i):
        return jnp.zeros(4).at[i].add(1.0), jnp.zeros((3, 2)).at[i].add(jnp.ones((len(i), 2)))

    where = np.int32([0, 4, 1, 1, 2**20, -9])
    assert_close(decomposed(count, where, engine="iree"), on_jax(count, where))


@pytest.mark.parametrize("engine", ["interpreter", slow("iree")])
@pytest.mark.parametrize(("algorithm", "words"), [("THREE_FRY", 2), ("PHILOX", 2), ("DEFAULT", 3)])
def test_random_bits_are_xlas(algorithm, words, engine):
    state, dtypes = np.uint64([2**40 + 7, 2**64 - 3, 11][:words]), ["u1", "i2", "u4", "f4", "u8"]

    def body(state, like):
        sizes = [stablehlo.get_dimension_size(like, i) for i in range(3)]
        calls = [sx.dynamic_rng_bit_generator(state, sizes, d, algorithm=algorithm) for d in dtypes]
        return [result for call in calls for result in call.results]

    module = build([state, sx.ShapedArray([None] * 3, "f")], body)
    ours = plain(module)
    run = on_iree(ours) if engine == "iree" else lambda *arrays: sx.evaluate(ours, *arrays)
    for shape in [(1, 1, 1), (3, 5, 5), (3, 2, 4)]:
        expected = sx.evaluate(module, state, numbers(*shape), engine="xla")
        assert [x.tobytes() for x in run(state, numbers(*shape))] == [x.tobytes() for x in expected]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "n",
    [1, 2, 7, 64, 67, slow(96), slow(2 * 37 * 41), slow(4096)],
)
def test_fft_of_any_length(n, dtype):
    def transforms(np, x):
        z = x + 1j * x[::-1]
        return (
            np.fft.fft(z),
            np.fft.ifft2(z),
            np.fft.rfft2(x),
            np.fft.irfft2(z[..., : n // 2 + 1], (3, n)),
        )

    x = numbers(2, 3, n).astype(dtype)
    got = decomposed(lambda x: transforms(jnp, x), x, shapes=f"b, 3, {n}", engine="xla")
    assert_close(got, transforms(np, x.astype(float)), 30)


@pytest.mark.slow
@pytest.mark.parametrize("shapes", [None, "b, 67"])
def test_fft_on_iree(shapes):
    def transforms(x):
        return jnp.fft.fft(x), jnp.fft.irfft(jnp.fft.rfft(x, 96) * 1j)

    x = numbers(2, 67)
    assert_close(decomposed(transforms, x, shapes=shapes, engine="iree"), on_jax(transforms, x))


@pytest.mark.parametrize("batch", [4, None])
def test_batch_norm_is_xlas(batch):
    def body(x, scale, offset):
        options = {"epsilon": 0.01, "feature_index": 1}
        y, mean, variance = stablehlo.batch_norm_training(x, scale, offset, **options)
        gradients = stablehlo.batch_norm_grad(
            x, scale, mean, variance, stablehlo.multiply(y, y), **options
        )
        return (
            y,
            mean,
            variance,
            stablehlo.batch_norm_inference(x, offset, scale, mean, variance, **options),
            *gradients,
        )

    x, (scale, offset) = numbers(4, 3, 2), numbers(2, 3)
    module = build([sx.ShapedArray((batch, 3, 2), "f"), scale, offset], body)
    assert not any("batch_norm" in name for name in op_names(plain(module)))
    assert_close(
        sx.evaluate(plain(module), x, scale, offset),
        sx.evaluate(module, x, scale, offset, engine="xla"),
    )


def test_chlo_broadcasts():
    module = sx.parse("""func.func @main(%x: tensor<?x?xf32>, %v: tensor<?xf32>) -> tensor<?x?xf32> {
      %one = "chlo.constant_like"(%x) {value = 1.0 : f32} : (tensor<?x?xf32>) -> tensor<?x?xf32>
      %y = chlo.broadcast_add %x, %v {broadcast_dimensions = array<i64: 0>} : (tensor<?x?xf32>, tensor<?xf32>) -> tensor<?x?xf32>
      %z = chlo.broadcast_subtract %y, %one : (tensor<?x?xf32>, tensor<?x?xf32>) -> tensor<?x?xf32>
      return %z : tensor<?x?xf32> }""")
    assert sx.evaluate(plain(module), [[1, 2], [3, 4]], [10, 20])[0].tolist() == [
        [10, 11],
        [22, 23],
    ]


def test_keep_and_a_second_decomposition():
    module = exported(
        lambda x: (jnp.fft.fft(x), jnp.linalg.inv(x), jnp.sinh(x)), [numbers(1, 2, 2)], "b, 2, 2"
    )
    names = ["stablehlo.fft", "lapack_sgetrf_ffi", "chlo.sinh"]
    kept = str(sx.decompose(module, keep=names))
    assert ([name in kept for name in names], "trsm" in kept) == ([True] * 3, False)
    assert str(plain(plain(module))) == str(plain(module))
    assert "own_buffer" not in str(sx.specialize(plain(module), "f32[1,2,2]"))


def test_an_artifact_of_2023_is_read_as_stablehlo():
    # They are in version 1 of MLIR's bytecode, and name MLIR as their producer.
    module = build([numbers(1)], stablehlo.abs)
    artifact = sx.serialize(module, target_version="0.10.0")
    artifact = artifact.replace(b"StableHLO_v0.10.0", b"MLIRxxx-trunk")
    assert artifact.startswith(b"ML\xefR\x03MLIRxxx-trunk")
    assert "stablehlo.abs" in op_names(sx.parse(artifact))


def test_an_older_kernel_that_returns_a_tuple():
    module = sx.parse("""func.func @main(%a: tensor<2x2xf32>) -> tensor<2xf32> {
      %t = stablehlo.custom_call @Eigh(%a) {backend_config = "1,1,15,0.00001"} : (tensor<2x2xf32>) -> tuple<tensor<2x2xf32>, tensor<2xf32>>
      %w = stablehlo.get_tuple_element %t[1] : (tuple<tensor<2x2xf32>, tensor<2xf32>>) -> tensor<2xf32>
      return %w : tensor<2xf32> }""")
    assert_close(sx.evaluate(plain(module), [[2, 9], [1, 2]]), [np.float32([1, 3])])
