"""`types=`: programs in emulated element types, held to JAX."""

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from exporting import exported, on_jax
from jax import lax
from support import op_names, slow

import stablehlo_ext as sx
from stablehlo_ext.core.operations import find_ops
from stablehlo_ext.passes.emulate.elements import element_names
from stablehlo_ext.passes.emulate.signature import from_stand_in, to_stand_in
from stablehlo_ext.types.dtypes import element_info

BASIC = ("f32", "i32", "i1")
X = np.float32([0.5, -1.5, 2, 0.25])


def emulated(fn, arrays, types=BASIC, shapes=None, x64=True):
    """The results of `fn` for a consumer with these types, and JAX's."""
    with jax.enable_x64(x64):
        module, expected = exported(fn, arrays, shapes), on_jax(fn, *arrays)
    done = sx.decompose(module, consumer=sx.Consumer("c", types=types), drop_shape_assertions=True)
    assert set().union(*map(element_names, find_ops(done.operation))) <= set(types)
    results = sx.evaluate(done, *[to_stand_in(x, types) for x in arrays])
    pairs = zip(results, expected, strict=True)
    return [from_stand_in(found, wanted.dtype, types) for found, wanted in pairs], expected


def assert_exact(fn, *arrays, **options):
    for i, (found, wanted) in enumerate(zip(*emulated(fn, arrays, **options), strict=True)):
        wide = np.float64 if found.dtype.kind == "V" else found.dtype
        np.testing.assert_array_equal(
            found.astype(wide), wanted.astype(wide), f"result {i}", strict=True
        )


def edge_pairs(dtype):
    info = ml_dtypes.iinfo(dtype)
    numbers = [
        0,
        1,
        3,
        info.bits - 1,
        info.bits // 2,
        -1,
        -7,
        info.max,
        info.min,
        info.max // 2 + 1,
    ]
    numbers += [0x1234_5678_9ABC_DEF0, 2**32 - 1, 33]
    values = np.array([n % 2**64 for n in numbers], np.uint64).astype(dtype)
    return [x.ravel() for x in np.meshgrid(values, values)]


def integer_ops(a, b):
    binary = """add sub mul div rem max min bitwise_and bitwise_or bitwise_xor shift_left
    shift_right_logical shift_right_arithmetic eq ne lt le gt ge"""
    results = [getattr(lax, name)(a, b) for name in binary.split()]
    results += [op(a) for op in (lax.neg, lax.bitwise_not, lax.population_count, lax.clz, lax.sign)]
    results += [
        abs(a),
        lax.clamp(b, a, b | 5),
        a + lax.iota(a.dtype, a.size),
        a.sum(dtype=a.dtype),
        a.max(),
    ]
    return results + [
        shift(a, np.array(n).astype(a.dtype))
        for n in (0, 5, 32, 40, 64)
        for shift in (lax.shift_left, lax.shift_right_arithmetic)
    ]


@pytest.mark.parametrize("dtype", ["int64", *map(slow, ["int8", "uint16", "uint32", "uint64"])])
def test_integer_arithmetic(dtype):
    assert_exact(integer_ops, *edge_pairs(dtype))


@pytest.mark.slow
def test_unsigned_integers_in_a_wide_signed_type():
    assert_exact(integer_ops, *edge_pairs("uint64"), types=(*BASIC, "i64"))


INTEGERS = ["bool", "int8", "uint8", "int16", "int32", "uint32", "int64", "uint64"]


@pytest.mark.parametrize("types", [BASIC, (*BASIC, "i64", "f64", "ui8")])
@pytest.mark.slow
def test_conversions(types):
    floats = np.float32(
        [0, -0.9, 1.5, -200, 300, 2**31, 3e9, 5e9, -5e9, 2**63, 1e19, 1e30, -np.inf, np.nan]
    )
    arrays = [floats, *[edge_pairs(dtype)[0][:13] for dtype in INTEGERS[1:]]]
    assert_exact(
        lambda *xs: [x.astype(to) for x in xs for to in [*INTEGERS, "float32"]],
        *arrays,
        types=types,
    )


@pytest.mark.parametrize("types", [BASIC, (*BASIC, "i64", "ui8")])
@pytest.mark.slow
def test_bitcasts_between_widths(types):
    def fn(x):
        names = ["int8", "uint16", "uint32", "int64"]
        sources = [lax.bitcast_convert_type(x, name).reshape(-1) for name in names]
        return [
            lax.bitcast_convert_type(
                s.reshape(-1, n) if (n := np.dtype(to).itemsize // s.itemsize) > 1 else s, to
            )
            for s in sources
            for to in ["uint8", "int16", "int32", "uint64"]
        ]

    assert_exact(fn, np.uint64([0x8123_4567_89AB_CDEF, 7]), types=types)


@pytest.mark.parametrize(
    "name",
    ["bfloat16", "float16", "float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float4_e2m1fn"],
)
def test_rounding_to_a_narrow_float(name):
    dtype = np.dtype(getattr(ml_dtypes, name, name))
    width = ml_dtypes.finfo(dtype).bits
    codes = np.arange(2**width).astype(f"uint{max(width, 8)}")
    with np.errstate(invalid="ignore"):  # Some of the codes are signalling NaNs.
        values = np.unique(codes.view(dtype).astype(np.float64))
    values = values[np.isfinite(values)]
    beyond = values[-1] + (values[-1] - values[-2]) * np.array([0.49, 0.5, 0.51])
    ties = np.concatenate([(values[1:] + values[:-1]) / 2, beyond]).astype(np.float32)[
        :: 1 + 6 * (width > 8)
    ]
    x = np.concatenate(
        [ties, np.nextafter(ties, np.float32(0)), np.float32([*beyond, -0.0, np.inf, -np.inf])]
    )
    x = x[(abs(x) > 2**-126) | (x == 0)]  # Compilers differ on f32's own subnormals.
    module = sx.parse(f"""func.func @main(%x: tensor<{x.size}xf32>) -> tensor<{x.size}x{(t := element_info(dtype).mlir)}> {{
      %y = stablehlo.convert %x : (tensor<{x.size}xf32>) -> tensor<{x.size}x{t}>
      return %y : tensor<{x.size}x{t}> }}""")
    [found] = sx.evaluate(
        sx.decompose(module, consumer=sx.Consumer("c", types=BASIC)), x, engine="xla"
    )
    with np.errstate(all="ignore"):
        wanted = x.astype(dtype).astype(np.float32)
    np.testing.assert_array_equal(found, wanted)
    np.testing.assert_array_equal(np.signbit(found[wanted == 0]), np.signbit(wanted[wanted == 0]))


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, np.float16])
def test_each_result_in_a_narrow_float_is_rounded_but_not_each_step_of_a_sum(dtype):
    x = np.array([2048, 3, 0.1], dtype)
    found, _ = emulated(
        lambda x, ones: (x + 1 - x, lax.reduce(ones, dtype(0), lax.add, [0])),
        [x, np.ones(2304, dtype)],
    )
    np.testing.assert_array_equal(found[0], x + dtype(1) - x)
    assert found[1] == 2304


@pytest.mark.filterwarnings("ignore:the consumer has no f64")
@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, np.float16, np.float64])
def test_the_bits_of_a_float(dtype):
    x = np.array([0, -0.0, 1.5, -3, 2**-14, 2**-20, 49152, np.inf, -np.inf, np.nan], dtype)
    bits = x.view(f"uint{8 * x.itemsize}")
    assert_exact(
        lambda x, bits: (
            lax.bitcast_convert_type(x, bits.dtype),
            lax.bitcast_convert_type(bits, dtype),
        ),
        x,
        bits,
    )


def complex_ops(z, w):
    unary = "abs neg exp expm1 log log1p sqrt rsqrt sin cos tan tanh sign real imag conj logistic"
    results = [getattr(lax, name)(z) for name in unary.split()]
    results += [
        z + w,
        z - w,
        z * w,
        z / w,
        z**w,
        z == w,
        z != z,
        z.sum(),
        z.prod(),
        jnp.outer(z, w) @ w,
    ]
    return results + [
        z.astype(np.complex128).real.astype(np.float32),
        jnp.fft.fft(z),
        jnp.cumsum(z),
        jnp.sort(z),
    ]


@pytest.mark.filterwarnings("ignore:the consumer has no f64")
def test_complex_arithmetic():
    z = (X + 1j * X[::-1]).astype(np.complex64)
    for found, wanted in zip(*emulated(complex_ops, [z, np.roll(z, 1)]), strict=True):
        np.testing.assert_allclose(found, wanted, 1e-5, 1e-6)


def structure(x, i):
    double = jax.jit(lambda x: x + x)
    looped = lax.fori_loop(0, 3, lambda k, x: double(x)[::-1], x)
    chosen = lax.switch(i[0].astype(np.int32), [double, lambda x: x * x], x)
    order = lax.sort((i, x), num_keys=1)
    moved = (
        jnp.pad(jnp.concatenate([x, x])[None], 1).T,
        x[i],
        x.at[i].add(x),
        x.at[i[:2]].set(x[:2]),
    )
    return (
        looped,
        chosen,
        order,
        moved,
        lax.dynamic_slice(x, [i[1]], [2]),
        jnp.where(i > 1, x, 3),
        jnp.cumsum(x),
    )


@pytest.mark.parametrize(
    ("dtype", "index"),
    [("complex64", "int64"), ("uint64", "uint32"), ("float16", "uint8"), ("int8", "uint64")],
)
def test_control_flow_and_indexing(dtype, index):
    x = np.array([1, 5, 2, 7]).astype(dtype) * np.array(
        {"c": 1 + 2j, "u": 2**40 + 1}.get(dtype[0], 1), dtype
    )
    assert_exact(structure, x, np.array([1, np.iinfo(index).max, 0, 1], index))


@pytest.mark.parametrize("implementation", ["threefry2x32", slow("rbg")])
def test_random_bits_are_exactly_jaxs(implementation):
    def fn(seed):
        key, other = jax.random.split(jax.random.key(seed, impl=implementation))
        return (
            jax.random.bits(key, (3,), np.uint8),
            jax.random.randint(other, (3,), 0, 1000),
            jax.random.uniform(key, (2,), jnp.bfloat16),
        )

    assert_exact(fn, np.int32(7), x64=False)


def test_dynamic_shapes():
    assert_exact(lambda x: jnp.concatenate([x, x * x]) >> 3, np.uint64([5, 2**40]), shapes="n")


def test_narrowing_f64_warns_and_keeps_extreme_constants_finite():
    with pytest.warns(UserWarning, match="no f64"):
        found, _ = emulated(lambda x: jnp.nan_to_num(x / 0), [np.float64([1, 0])])
    assert found[0].tolist() == [np.finfo(np.float32).max, 0]


def test_the_summary_lists_each_change_of_the_signature():
    module = exported(lambda x, z: (x, z), [np.uint32([1]), np.complex64([1])])
    found = sx.summary(module, consumer=sx.Consumer("c", types=BASIC)).obstacles
    assert [o.what for o in found if "changes" in o.what][:2] == [
        "argument 0 of @main changes from tensor<1xui32> to tensor<1xi32>",
        "argument 1 of @main changes from tensor<1xcomplex<f32>> to tensor<1x2xf32>",
    ]
    assert all(obstacle.is_automatic for obstacle in found)


def test_an_op_that_cannot_be_emulated_is_named():
    module = sx.parse("""func.func @main(%x: tensor<2xui32>) -> tensor<2xui32> {
      %y = stablehlo.custom_call @f(%x) : (tensor<2xui32>) -> tensor<2xui32>
      return %y : tensor<2xui32> }""")
    npu = sx.Consumer("npu", supported=["@f"], types=BASIC)
    with pytest.raises(ValueError, match="npu does not support @f on ui32") as error:
        sx.decompose(module, consumer=npu)
    assert len(error.value.diagnostics) == 1


def test_a_consumer_with_the_types_is_left_alone():
    module = exported(lambda x: x >> 1, [np.uint32([1])])
    done = sx.decompose(module, consumer=sx.Consumer("c", types=[np.uint32, "float32"]))
    assert not sx.diff(module, done)
    assert "stablehlo.shift_right_logical" in op_names(done)


@pytest.mark.parametrize(
    ("types", "error"), [("f32", TypeError), (["u8"], ValueError), ([None], TypeError)]
)
def test_bad_types(types, error):
    with pytest.raises(error, match="types"):
        sx.Consumer("c", types=types)


@pytest.mark.filterwarnings("ignore:the consumer has no f64")
def test_a_kernel_in_f64_runs_with_the_tolerances_of_f32():
    [found], [wanted] = emulated(
        jnp.linalg.svdvals, [np.float64([[1, 2, 0], [3, 5, 7], [1, 1, 9]])]
    )
    np.testing.assert_allclose(found, wanted, 1e-5)


def test_a_formula_that_needs_f64_is_refused():
    with pytest.raises(ValueError, match="erfc of f64"):
        emulated(lax.erfc, [np.float64([3])])
