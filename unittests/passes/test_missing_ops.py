"""A consumer that lacks an ordinary op gets XLA's numbers without it."""

import itertools
import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from exporting import exported, on_jax
from jax import lax
from support import op_names, slow

import stablehlo_ext as sx
from stablehlo_ext._bindings import op_names as known
from stablehlo_ext.core.operations import find_ops
from stablehlo_ext.passes.decompose.bodies import combiner_of
from stablehlo_ext.passes.decompose.flat import is_flat_gather, is_flat_scatter
from stablehlo_ext.passes.decompose.reduce import plain_reduction

f32, i32 = np.float32, np.int32
SHIFTS = "shift_left shift_right_arithmetic shift_right_logical"
BITS = f"and or xor not popcnt count_leading_zeros {SHIFTS}"
FLOATS = f32([0, -0.0, 0.3, -0.49999997, 0.5, -1.5, 2.5, -7, 27, 1e-20, 8388609, -3e38, np.inf])
FLOATS = np.append(FLOATS, f32([-np.inf, np.nan]))


def lacking(names="", **predicates):
    lacks = dict.fromkeys(names.split(), True) | predicates
    return sx.Consumer("mine", unsupported={f"stablehlo.{k}": v for k, v in lacks.items()})


def check(consumer, fn, *arrays, rtol=0, shapes=None, engine="interpreter"):
    """Returns the decomposed module, once it has given JAX's numbers and signs of zero."""
    module = exported(fn, arrays, shapes)
    assert not all(map(consumer.supports, find_ops(module.operation)))
    done = sx.decompose(module, consumer=consumer, drop_shape_assertions=True)
    pairs = zip(sx.evaluate(done, *arrays, engine=engine), on_jax(fn, *arrays), strict=True)
    for i, (got, wanted) in enumerate(pairs):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        if wanted.dtype.kind in "biu":
            np.testing.assert_array_equal(got, wanted, f"result {i}")
        else:
            got, wanted = got.astype(float), wanted.astype(float)
            np.testing.assert_allclose(got, wanted, rtol, err_msg=f"result {i}")
            assert (np.signbit(got) == np.signbit(wanted))[wanted == 0].all(), f"result {i}"
    return done


def pairs_of(values):
    return [np.array(side) for side in zip(*itertools.product(values, values), strict=True)]


def integers(dtype):
    width = 8 * np.dtype(dtype).itemsize
    numbers = [0, 1, -1, 6, width - 2, width - 1, width, 0x5A5A5A5A5A5A5A5A]
    numbers += [2 ** (width - 1) - 1, 2 ** (width - 1), -37]
    return np.array([n % 2**width for n in numbers], f"uint{width}").view(dtype)


def bit_operations(a, b):
    binary = [lax.bitwise_and, lax.bitwise_or, lax.bitwise_xor, lax.shift_left]
    binary += [lax.shift_right_arithmetic, lax.shift_right_logical]
    others = [b, *[jnp.full_like(a, n) for n in integers(a.dtype)[[0, 2, 3, 5, 7, 8, 9]]]]
    return [~a, lax.population_count(a), lax.clz(a), *[f(a, x) for f in binary for x in others]]


@pytest.mark.parametrize(
    ("dtype", "has"),
    [
        ("int32", ""),
        slow("int32", "xor shift_right_arithmetic"),
        slow("uint8", "or shift_right_logical"),
        slow("uint32", ""),
        slow("uint16", "xor"),
        slow("int8", "and shift_right_logical"),
        slow("int64", ""),
        slow("uint64", "shift_right_arithmetic"),
    ],
)
def test_bit_operations(dtype, has):
    consumer = lacking(" ".join(set(BITS.split()) - set(has.split())))
    done = check(consumer, bit_operations, *pairs_of(integers(dtype)), engine="xla")
    assert ("stablehlo.reduce" in op_names(done)) == {"and", "or", "xor"}.isdisjoint(has.split())


def test_booleans():
    def on_booleans(op):
        return any(str(x.type.element_type) == "i1" for x in list(op.operands)[-1:])

    def fn(a, b):
        logic = [a & b, a | b, a ^ b, ~a, a < b, a >= b, a == b, lax.max(a, b), lax.min(a, b)]
        return [*logic, a.astype(f32), a.any(), b.all(), a[:, None] @ b[None]]

    names = "and or xor not maximum minimum compare convert reduce dot_general".split()
    check(lacking(**dict.fromkeys(names, on_booleans)), fn, *pairs_of([False, True]))
    check(lacking(select=on_booleans), lambda a, b: lax.select(a, b, ~b), *pairs_of([False, True]))


@pytest.mark.parametrize("dtype", ["float32", slow("float16"), slow("bfloat16"), slow("float64")])
def test_bitcasts_of_floats(dtype):
    """NumPy is the reference, as XLA flushes subnormal numbers."""
    info = jnp.finfo(dtype)
    x = [info.smallest_subnormal, info.tiny, -info.tiny / 2, info.max, 1, 1 - info.epsneg, 2]
    with np.errstate(over="ignore"):
        x = np.append(FLOATS.astype(dtype), np.array(x, dtype))
    bits = x.view(f"int{info.bits}")

    def fn(x, bits):
        parts = lax.bitcast_convert_type(x, np.uint8)
        joined = lax.bitcast_convert_type(parts, dtype)
        return (
            lax.bitcast_convert_type(x, bits.dtype),
            lax.bitcast_convert_type(bits, dtype),
            parts,
            joined,
        )

    done = sx.decompose(exported(fn, [x, bits]), consumer=lacking("bitcast_convert"))
    assert [result.tobytes() for result in sx.evaluate(done, x, bits)] == [x.tobytes()] * 4


def test_functions_of_floats():
    def fn(x):
        rounded = [lax.round(x, method) for method in lax.RoundingMethod]
        return *rounded, lax.expm1(x), lax.log1p(x), lax.clamp(f32(-1), x, f32(2))

    names = "round_nearest_afz round_nearest_even cbrt exponential_minus_one log_plus_one clamp"
    check(lacking(names), fn, FLOATS, rtol=3e-7)
    # The cube root of jaxlib 0.8 is itself off by 9e-7, so NumPy's is the closer reference.
    done = check(lacking(names), lax.cbrt, FLOATS, rtol=1e-6)
    np.testing.assert_allclose(sx.evaluate(done, FLOATS)[0], np.cbrt(FLOATS), 3e-7)


def test_reduce_precision():
    def fn(x):
        return [lax.reduce_precision(x, *bits) for bits in [(8, 7), (5, 10), (4, 1), (2, 23)]]

    check(lacking("reduce_precision"), fn, np.append(FLOATS, f32([1.25, 1.75, 65519, 65520])))


def test_map():
    module = sx.parse("""
    func.func @main(%x: tensor<3xf32>, %y: tensor<3xf32>) -> tensor<3xf32> {
      %r = "stablehlo.map"(%x, %y) <{dimensions = array<i64: 0>}> ({
      ^bb0(%a: tensor<f32>, %b: tensor<f32>):
        %difference = stablehlo.subtract %a, %b : tensor<f32>
        stablehlo.return %difference : tensor<f32>
      }) : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
      return %r : tensor<3xf32>
    }""")
    done = sx.decompose(module, consumer=lacking("map"))
    assert sx.evaluate(done, f32([5, 6, 7]), f32([1, 0, 9]))[0].tolist() == [4, 6, -2]


def test_the_ops_of_newer_versions():
    """Where jaxlib has no such ops, JAX emits their formulas itself."""

    def fn(x):
        return jnp.exp2(x), jnp.log2(x), lax.erf(x)

    names = [name for name in ("exp2", "fma", "log2") if f"stablehlo.{name}" in known("stablehlo")]
    check(lacking(" ".join(["clamp", *names])), fn, f32([0, 0.3, 8, -2, np.inf]), rtol=5e-7)


def test_result_accuracy_is_dropped():
    consumer = lacking(exponential=lambda op: "result_accuracy" in op.attributes)
    check(consumer, lambda x: lax.exp(x, accuracy=lax.AccuracyMode.HIGHEST), FLOATS, rtol=3e-7)


def test_remainders_are_exact():
    check(lacking("remainder"), lax.rem, *pairs_of(FLOATS))
    check(lacking("remainder"), lax.rem, *pairs_of(integers("int32")))


@pytest.mark.parametrize("lacks", ["", "bitcast_convert"])
def test_total_order(lacks):
    consumer = lacking(lacks, compare=lambda op: "TOTALORDER" in str(op))
    orders = lax.lt_to_p, lax.le_to_p, lax.eq_to_p
    check(consumer, lambda a, b: [p.bind(a, b) for p in orders], *pairs_of(FLOATS))


def test_integer_powers():
    module = sx.parse("""
    func.func @main(%a: tensor<49xi32>, %b: tensor<49xi32>) -> (tensor<49xi32>, tensor<49xi32>) {
      %five = stablehlo.constant dense<5> : tensor<49xi32>
      %0 = stablehlo.power %a, %b : tensor<49xi32>
      %1 = stablehlo.power %a, %five : tensor<49xi32>
      return %0, %1 : tensor<49xi32>, tensor<49xi32>
    }""")
    arrays = pairs_of(i32([0, 1, -1, 2, -3, -2, 31]))
    got = sx.evaluate(sx.decompose(module, consumer=lacking("power")), *arrays)
    np.testing.assert_array_equal(got, sx.evaluate(module, *arrays))


def test_integer_products():
    def fn(a, b):
        wide = jnp.einsum("bik,bjk->bji", a, a, preferred_element_type=i32)
        return wide, b @ b.T, b[0] @ b[1], b[:, :0] @ b[:3, :0].T

    random = np.random.default_rng(0)
    arrays = (
        random.integers(-128, 128, (2, 3, 5), np.int8),
        random.integers(-99, 99, (300, 40), i32),
    )
    done = check(lacking("dot_general"), fn, *arrays, engine="xla")
    assert largest_tensor(done) <= 2**20


def largest_tensor(module):
    return max(math.prod(x.type.shape) for op in find_ops(module.operation) for x in op.results)


def test_pads():
    def fn(x):
        edges = [(1, -1, 2), (0, 0, 0), (-7, 9, 1), (-1, -1, 3), (2, 1, 0)]
        pads = [lax.pad(x, f32(7), pair) for pair in itertools.permutations(edges, 2)]
        return *pads, lax.pad(x[:0], f32(7), [(1, 1, 1)] * 2)

    check(lacking("pad gather"), fn, np.arange(6, dtype=f32).reshape(2, 3))


def sorts(x):
    return jnp.sort(x), jnp.argsort(x, 0, descending=True), lax.sort((x > 0, x, -x), num_keys=2)


@pytest.mark.parametrize("lacks", ["sort", slow("sort while")])
def test_sort(lacks):
    x = np.random.default_rng(0).choice(FLOATS, (3, 11))
    check(lacking(lacks), lambda x: (sorts(x), lax.top_k(x, 4), jnp.sort(x[:, :1])), x)


@pytest.mark.parametrize("size", [6, slow(1), slow(8), slow(17)])
def test_sort_at_dynamic_sizes(size):
    x = np.random.default_rng(0).choice(FLOATS, (2, size))
    check(lacking("sort"), sorts, x, shapes="m, n")


@pytest.mark.slow
def test_a_sort_and_a_scatter_of_many_elements():
    def fn(x):
        return jnp.argsort(x), x.at[x].add(x)

    x = np.random.default_rng(0).integers(0, 50_000, 100_001, i32)
    done = check(lacking("sort scatter"), fn, x, engine="xla")
    assert len(find_ops(done.operation)) < 500
    assert largest_tensor(done) <= 2 * x.size


def scatters(x, index):
    rows, at = x[jnp.arange(7) % 4] + 1, x.at[index]
    numbers = lax.ScatterDimensionNumbers((1, 2), (), (1,))
    return (
        [
            at.set(rows),
            at.add(rows),
            at.subtract(rows),
            at.max(rows),
            at.apply(lambda v: 2 * v + 1),
        ],
        x.at[index, index % 3].multiply(rows[:, 0]),
        x.at[:, index[0]].set(-1),
        x.at[index[:2]].add(1, unique_indices=True),
        jax.vmap(lambda row, i: row.at[i].min(-1))(x, index[:4]),
        lax.scatter_add(x, index[:, None], jnp.ones((7, 2, 2)), numbers),
    )


@pytest.mark.parametrize(
    "lacks",
    [
        True,
        lambda op: not is_flat_scatter(op),
        lambda op: not (is_flat_scatter(op) and combiner_of(op) == "store"),
    ],
    ids=["any", "all but flat ones", "all but flat stores"],
)
def test_scatter(lacks):
    x, index = np.arange(12, dtype=f32).reshape(4, 3), i32([1, 3, 1, 9, 0, -7, 1])
    done = check(lacking(scatter=lacks), scatters, x, index)
    assert ("stablehlo.scatter" in op_names(done)) == (lacks is not True)


@pytest.mark.parametrize("lacks", [True, lambda op: not is_flat_gather(op)], ids=["any", "most"])
def test_gather(lacks):
    def fn(x, i):
        windows = jax.vmap(lambda start: lax.dynamic_slice(x, (start, start), (2, 2)))(i)
        return x[i], x[:, i], x[i, i], x[0][i], x.at[i].get(mode="fill"), windows

    check(lacking(gather=lacks), fn, np.arange(12, dtype=f32).reshape(4, 3), i32([2, -9, 0, 99]))


def reductions(x):
    def larger(a, b):
        return lax.cond(a > b, lambda: a, lambda: b)

    return (
        [jnp.argmax(x, 1), jnp.argmin(x), x.sum((0, 2)), x[:0].prod(0), (x > 3).any(1)],
        [lax.reduce(x, f32(2), body, [2]) for body in (lax.max, larger)],
        lax.reduce(x.astype(i32), i32(-1), lax.bitwise_and, [0]),
    )


@pytest.mark.parametrize("lacks", [True, lambda op: not plain_reduction(op)], ids=["any", "some"])
def test_reduce(lacks):
    x = np.random.default_rng(0).integers(1, 6, (2, 5, 3)).astype(f32)
    check(lacking(reduce=lacks), reductions, x)


BRANCHES = """
func.func @main(%i: tensor<i32>, %p: tensor<i1>, %x: tensor<2xf32>) -> tensor<2xf32> {
  %r = "stablehlo.case"(%i) ({
    stablehlo.return %x : tensor<2xf32>
  }, {
    %inner = "stablehlo.if"(%p) ({
      %a = stablehlo.add %x, %x : tensor<2xf32>
      stablehlo.return %a : tensor<2xf32>
    }, {
      %b = stablehlo.negate %x : tensor<2xf32>
      stablehlo.return %b : tensor<2xf32>
    }) : (tensor<i1>) -> tensor<2xf32>
    stablehlo.return %inner : tensor<2xf32>
  }) : (tensor<i32>) -> tensor<2xf32>
  return %r : tensor<2xf32>
}"""


@pytest.mark.parametrize("lacks", ["if", "if case"])
def test_branches(lacks):
    done = sx.decompose(sx.parse(BRANCHES), consumer=lacking(lacks))
    assert ("stablehlo.while" in op_names(done)) == ("case" in lacks)
    run = sx.compile(done)
    for i, p, factor in [(0, True, 1), (1, True, 2), (1, False, -1), (-1, True, 2), (7, False, -1)]:
        assert run(i32(i), np.bool_(p), f32([1, 2]))[0].tolist() == [factor, 2 * factor]


@pytest.mark.parametrize("lacks", ["tuple", "tuple get_tuple_element"])
def test_tuples(lacks):
    module = sx.parse("""
    func.func @main(%x: tensor<f32>, %y: tensor<f32>) -> tensor<f32> {
      %0 = stablehlo.tuple %x, %y : tuple<tensor<f32>, tensor<f32>>
      %1 = stablehlo.tuple %0 : tuple<tuple<tensor<f32>, tensor<f32>>>
      %2 = stablehlo.get_tuple_element %1[0]
        : (tuple<tuple<tensor<f32>, tensor<f32>>>) -> tuple<tensor<f32>, tensor<f32>>
      %3 = stablehlo.get_tuple_element %2[1] : (tuple<tensor<f32>, tensor<f32>>) -> tensor<f32>
      return %3 : tensor<f32>
    }""")
    done = sx.decompose(module, consumer=lacking(lacks))
    assert "tuple" not in str(done)
    assert sx.evaluate(done, f32(1), f32(2)) == [2]
