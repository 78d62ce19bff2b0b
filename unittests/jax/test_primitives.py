import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import ROOT, build, run_python

import stablehlo_ext as sx
from stablehlo_ext import jax as sx_jax

f32 = np.float32
X, W = np.random.default_rng(0).normal(size=(2, 3, 4)).astype(f32), f32([1, 2, 3, 4])
SPD = X @ X.mT + np.eye(3, dtype=f32)


def soft(x, w, *, power):
    # `where` and `cumsum` make JAX write helper functions and a pseudo-op.
    return jnp.where(x > 0, x**power, x) * w, jnp.cumsum(x, -1)[..., -1]


class Soft(sx.Kernel):
    target = "soft"
    T = sx.Element(sx.FLOAT)
    x = sx.Operand(type="T[*batch, d]")
    w = sx.Operand(type="T[d]")
    y = sx.Result(type="T[*batch, d]", aliases="x")
    total = sx.Result(type="T[*batch]")
    power = sx.Attr(np.int32, default=2)

    def decompose(self):
        x, w = self.tensors()
        return (x > 0).where(x ** int(self.power), x) * w, x.sum(-1)


class TracedSoft(Soft):
    decompose = sx_jax.traced(soft)


class Potrf(sx.Kernel):
    target = "lapack_spotrf_ffi"
    a = sx.Operand(type="f32[*batch, n, n]", layout=sx.column_major)
    factor = sx.Result(type="f32[*batch, n, n]", layout=sx.column_major, aliases="a")
    info = sx.Result(type="s32[*batch]")
    uplo = sx.Attr(np.uint8, default=ord("L"))

    @sx_jax.traced
    def decompose(a, uplo):
        return jnp.linalg.cholesky(a) + jnp.triu(a, 1), jnp.zeros(a.shape[:-2], np.int32)


def assert_close(got, expected):
    for a, b in zip(jax.tree.leaves(got), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-5, atol=1e-5)


def symbolic(shape):
    return jax.ShapeDtypeStruct(jax.export.symbolic_shape(shape), f32)


@pytest.mark.parametrize("kernel", [Soft, TracedSoft])
def test_the_decomposition_runs_wherever_the_kernel_does_not(kernel):
    function, expected = sx_jax.primitive(kernel, platforms=["cuda"]), soft(X, W, power=2)
    assert_close(function(X, W), expected)
    assert_close(jax.vmap(function, (1, None), 1)(X, W), expected)
    assert_close(jax.vmap(function, (None, 0))(X, W[None]), [x[None] for x in expected])
    allowed = [jax.export.DisabledSafetyCheck.custom_call("soft")]
    mapped = jax.jit(jax.vmap(function, (0, None)))
    both = jax.export.export(mapped, platforms=["cpu", "cuda"], disabled_checks=allowed)(
        symbolic("a, b, 4"), W
    )
    assert_close(both.call(X, W), expected)
    module = sx.parse(both)
    assert [str(call.x.type) for call in kernel.find(module)] == ["tensor<?x?x4xf32>"]
    assert kernel.find(sx.decompose(module, platform_index=0)) == []
    assert_close(
        sx.evaluate(sx.decompose(module, kernels=[kernel], platform_index=1), X, W), expected
    )


@pytest.mark.parametrize("dtype", [f32, np.float64])
def test_a_traced_decomposition_at_dynamic_sizes_twice_in_a_module(dtype):
    avals = [sx.ShapedArray(shape, dtype) for shape in [(None, None, None), (None,)]]
    module = build(avals, lambda x, w: TracedSoft.build(TracedSoft.build(x, w).y, w))
    got = sx.evaluate(sx.decompose(module, kernels=[TracedSoft]), X.astype(dtype), W.astype(dtype))
    assert got[0].dtype == dtype
    assert_close(got, soft(soft(X, W, power=2)[0], W, power=2))


def test_derivatives_come_from_a_traced_decomposition():
    def loss(function):
        return jax.grad(lambda x, w: sum(y.sum() for y in function(x, w, power=3)), (0, 1))

    assert_close(jax.jit(loss(sx_jax.primitive(TracedSoft, [])))(X, W), loss(soft)(X, W))
    with pytest.raises(TypeError, match="Soft has no derivative"):
        loss(sx_jax.primitive(Soft, []))(X, W)


def test_a_call_that_jax_ffi_made():
    def model(x, w):
        results = [jax.ShapeDtypeStruct(shape, f32) for shape in (x.shape, x.shape[:-1])]
        return jax.ffi.ffi_call("soft", results, input_output_aliases={0: 0})(
            x, w, power=np.int32(3)
        )

    module = sx.parse(jax.jit(model).lower(X, W).as_text())
    assert sx.diagnose(module, kernels=[Soft]) == []
    assert_close(sx.evaluate(module, X, W, kernels=[Soft]), soft(X, W, power=3))


def test_an_effectful_call_stays_when_its_result_is_unused():
    class Log(sx.Kernel):
        target, effectful = "log", True
        x = sx.Operand()
        y = sx.Result(type="s32[n]")

    def model(x):
        sx_jax.primitive(Log)(x, result_types=[jax.ShapeDtypeStruct((3,), np.int32)])

    [call] = Log.find(sx.parse(jax.jit(model).lower(W).as_text()))
    assert (call.has_side_effect, str(call.y.type)) == (True, "tensor<3xi32>")


def test_mistakes_are_found_while_tracing():
    function = sx_jax.primitive(Soft)
    with pytest.raises(ValueError, match=r"^soft \(w\): expects T\[d\] with T = f32, d = 4"):
        jax.eval_shape(function, X, W[:2])
    a, b = jax.export.symbolic_shape("a, b")
    with pytest.raises(ValueError, match=r"soft \(w\): expects T\[d\] with d = a, got \[b\]"):
        jax.eval_shape(function, *[jax.ShapeDtypeStruct((size,), f32) for size in (a, b)])
    with pytest.raises(ValueError, match="no platform 'nowhere'"):
        sx_jax.primitive(Soft, ["nowhere"])


def test_check_passes_on_a_real_kernel_and_names_what_differs():
    sx_jax.check(Potrf, SPD)

    def variant(change):
        reference = Potrf.decompose.jax_function
        return type(
            "Wrong",
            (Potrf,),
            {"decompose": sx_jax.traced(lambda a, uplo: change(*reference(a, uplo)))},
        )

    slightly_off = variant(lambda factor, info: (factor * 1.001, info))
    with pytest.raises(
        AssertionError, match=r"differ\nfactor: 1. of 18 entries, first at \[0, 0, 0\]"
    ):
        sx_jax.check(slightly_off, SPD)
    sx_jax.check(slightly_off, SPD, within=0.01)
    with pytest.raises(AssertionError, match=r"differ\ninfo: 2 of 2"):
        sx_jax.check(variant(lambda factor, info: (factor, info + 1)), SPD)
    with pytest.raises(AssertionError, match=r"int32\[2\] for info, got float32"):
        sx_jax.check(variant(lambda factor, info: (factor, info * 1.0)), SPD)


class Running(sx.Kernel):
    target = "running"
    x = sx.Operand(type="f32[*shape]")
    y = sx.Result(type="f32[*shape]")
    sign = sx.Attr(f32, default=1)
    decompose = sx_jax.traced(lambda x, sign: {"y": jnp.copysign(jnp.cumsum(x, 0), sign)})


def test_only_a_star_named_batch_is_one_and_attributes_differ_by_their_bits():
    function = sx_jax.primitive(Running, [])
    assert jax.vmap(function)(f32([[1, 2], [3, 4]])).tolist() == [[1, 3], [3, 7]]
    assert [function(W, sign=zero)[0] for zero in (0.0, -0.0)] == [1, -1]
    with pytest.raises(TypeError, match="sign is an attribute, so it must be static"):
        jax.jit(lambda sign: function(W, sign=sign))(1.0)


def test_a_traced_decomposition_at_size_zero_and_one_of_the_wrong_size():
    def decomposed(fn):
        kernel = type("Mine", (Running,), {"decompose": sx_jax.traced(fn)})
        return sx.decompose(build([sx.ShapedArray([None], f32)], kernel.build), kernels=[kernel])

    module = decomposed(lambda x, sign: jnp.concatenate([x[1:], x[:1]]))
    assert [sx.evaluate(module, x)[0].tolist() for x in ([], [1, 2])] == [[], [2, 1]]
    assert sx.evaluate(decomposed(lambda x, sign: x - x.max()), [1, 2])[0].tolist() == [-1, 0]
    with pytest.raises(ValueError, match=r"y must be f32\[\*shape\]"):
        decomposed(lambda x, sign: jnp.concatenate([x, x]))


def test_derivatives_under_shard_map():
    printed = run_python(f"""
        import sys, jax
        jax.config.update("jax_num_cpu_devices", 2)
        sys.path[:0] = {[str(ROOT / "unittests"), str(ROOT / "unittests" / "jax")]}
        from test_primitives import W, X, TracedSoft, soft, sx_jax
        mesh = jax.sharding.Mesh(jax.devices("cpu"), ["i"])
        def gradient(f):
            mapped = jax.shard_map(lambda x, w, a: f(x, w, power=2)[0] * a, mesh=mesh,
                                   in_specs=(jax.P("i"), jax.P(), jax.P()), out_specs=jax.P("i"))
            return jax.jit(jax.grad(lambda w, a: mapped(X, w, a).sum(), (0, 1)))(W, 2.0)
        print([np.allclose(*pair) for pair in zip(gradient(sx_jax.primitive(TracedSoft, [])), gradient(soft))])
    """)
    assert printed == "[True, True]"
