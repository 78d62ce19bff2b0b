import hypothesis
import hypothesis.strategies as st
import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from support import assert_same_bits, build, constant, run_python

import stablehlo_ext as sx
from stablehlo_ext import stablehlo

ENGINES = ["interpreter", "xla"]


def vector(dtype):
    return sx.ShapedArray([None], dtype)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    "dtype",
    "bool int4 uint4 uint8 int64 uint64 float4_e2m1fn float8_e4m3fn bfloat16 float16 float64 complex64 complex128".split(),
)
def test_every_dtype_goes_in_and_out(engine, dtype):
    module = build([vector(dtype)], lambda x: stablehlo.reverse(x, [0]))
    for values in ([1, 0, 3], []):
        x = np.array(values).astype(dtype)
        x = x * x.dtype.type(1 + 2j) if x.dtype.kind == "c" else x
        assert_same_bits(sx.evaluate(module, x, engine=engine)[0], x[::-1])


@pytest.mark.parametrize("engine", ENGINES)
def test_64_bit_values_keep_their_bits(engine):
    module = build([np.int64(0)], lambda x: stablehlo.add(x, constant(1)))
    assert sx.evaluate(module, 2**60, engine=engine)[0] == 2**60 + 1
    assert not jax.config.jax_enable_x64


SPECIAL = [0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf, 1.0, -1.0, 2.0]


@hypothesis.given(
    st.sampled_from([np.float32, np.float16, ml_dtypes.bfloat16]),
    st.lists(st.sampled_from(SPECIAL), min_size=6, max_size=6),
    st.sampled_from([0, 2, 6]),
    st.sampled_from(ENGINES),
)
def test_expanded_top_k_orders_ties_nan_and_zeros_as_jax_does(dtype, entries, k, engine):
    x = np.array(entries).astype(dtype)
    module = sx.expand(build([vector(dtype)], lambda value: sx.dynamic_top_k(value, k)))
    values, indices = sx.evaluate(module, x, engine=engine)
    assert_same_bits(indices, jax.lax.top_k(x, k)[1])
    np.testing.assert_array_equal(values.astype(float), x[indices].astype(float))


def test_the_interpreter_sorts_in_total_order():
    x = np.float32([np.nan, 2, -np.inf, np.nan, 1])
    module = sx.parse(jax.export.export(jax.jit(jnp.argsort))(x))
    assert sx.evaluate(module, x)[0].tolist() == [2, 4, 1, 0, 3]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.at[jnp.array([1, 2])].add(9.0) - x,
        lambda x: x.astype(jnp.bfloat16) @ x.astype(jnp.bfloat16),
    ],
    ids=["scatter leaves its input alone", "bf16 sums in f32"],
)
def test_the_interpreter_agrees_with_jit(function):
    x = np.ones(600, np.float32)
    module = sx.parse(jax.export.export(jax.jit(function))(x))
    assert_same_bits(sx.evaluate(module, x)[0], jax.jit(function)(x))


@pytest.mark.parametrize("dtype", [np.int32, np.float32])
def test_random_bits_have_the_declared_dtype(dtype):
    def bits(dtype):
        state = np.uint64([1, 2])
        module = build([state], lambda s: sx.dynamic_rng_bit_generator(s, [3], dtype).output)
        return sx.evaluate(module, state, engine="xla")[0]

    assert_same_bits(bits(dtype), bits(np.uint32).view(dtype))


def test_a_prng_key_is_an_argument():
    key = jax.random.key(3)
    module = sx.parse(jax.export.export(jax.jit(jax.random.bits))(key))
    assert_same_bits(sx.evaluate(module, key)[0], jax.random.bits(key))


def test_what_the_interpreter_lacks_is_named_with_the_other_engine():
    module = build([], lambda: sx.custom_call("kernel", result_types=[np.zeros(2)], operands=[]))
    with pytest.raises(
        ValueError, match='cannot run stablehlo.custom_call @kernel; try engine="xla"'
    ):
        sx.evaluate(module)


@pytest.mark.parametrize("engine", ["interpreter", "xla"])
def test_integer_division_by_zero_or_with_overflow(engine):
    module = build(
        [vector("i4")] * 2, lambda a, b: [stablehlo.divide(a, b), stablehlo.remainder(a, b)]
    )
    results = sx.evaluate(module, [7, -(2**31), -7, 7], [0, -1, 2, -1], engine=engine)
    assert [x.tolist() for x in results] == [[-1, -(2**31), -3, -7], [7, 0, -1, 0]]


def test_mistakes():
    module = build([vector("i1")], lambda x: x)
    with pytest.raises(ValueError, match="argument 0 of @main has the wrong dtype"):
        sx.evaluate(module, np.zeros(2))
    with pytest.raises(ValueError, match="argument 0: 300 does not fit int8"):
        sx.evaluate(module, [300])
    with pytest.raises(ValueError, match="engine"):
        sx.evaluate(module, [1], engine="tvm")
    unknown = build([], lambda: sx.custom_call("nowhere", result_types=[np.zeros(1)], operands=[]))
    with pytest.raises(ValueError, match="nowhere"):
        sx.evaluate(unknown, engine="xla")


def test_lapack_works_in_a_process_where_jax_never_lowered_it():
    assert (
        run_python("""
        a = np.float32([[9]])
        with sx.module() as m:
            sx.function("main", [a])(lambda x: sx.custom_call(
                "lapack_spotrf_ffi", result_types=[a, np.int32(0)], operands=[x],
                backend_config={"uplo": np.uint8(76)}, api_version=4))
        print(sx.evaluate(m, a, engine="xla")[0])
    """)
        == "[[3.]]"
    )
