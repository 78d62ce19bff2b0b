"""Each expression runs on NumPy arrays and on Tensors, at static and at dynamic sizes."""

import operator

import hypothesis
import hypothesis.strategies as st
import ml_dtypes
import numpy as np
import pytest
from support import build, constant

import stablehlo_ext as sx

RNG = np.random.default_rng(0)
X, V = RNG.normal(size=(2, 3, 4)).astype("f"), np.float32([3, -1, 0.5, 2])
Z = (X + 1j * X[::-1]).astype(np.complex64)
N, D = np.int32([7, -7, 6, -6, 0, 5]), np.int32([2, 2, -3, -4, 5, -1])


def run(expression, arrays, dynamic):
    avals = [sx.ShapedArray([None] * x.ndim, x.dtype) if dynamic else x for x in arrays]
    module = build(avals, lambda *values: expression(*map(sx.Tensor, values)))
    return sx.evaluate(module, *arrays)[0]


def assert_like(got, expected):
    expected = np.asarray(expected)
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(got.astype(complex), expected.astype(complex), 1e-5, 1e-6)


CASES = [
    ("a + b * 2 - 1 / b", X, V),
    ("a * b", X[:, :1], X[:1]),
    ("np.float32(2) - a + V", X, V),
    ("a + b", X, V.astype(np.float64)),
    ("a * 0.5 + b", N, D),
    ("a * 1j", X, V),
    ("a / b", N, D),
    ("a // b * 10 + a % b", N, D),
    ("a // b * 10 + a % b", X, V),
    ("a // 3 + a % 3", np.uint8([200, 7]), V),
    ("abs(a) ** b + (-a) ** 2 + 2**b", X, V),
    ("-a", np.uint8([0, 1]), V),
    ("(a > 0) & ~(b <= 0) | (a == b) ^ (a != 1)", X, V),
    ("(a > 0) + (b > 0) * (a < 1)", X, V),
    ("(a << 2) + (a >> 1)", N, D),
    ("a >> 1", np.uint8([200]), V),
    ("a @ b", X, V),
    ("b @ a.mT", X, V),
    ("b @ b", X, V),
    ("a @ b.conj().mT", Z, Z[:1]),
    ("abs(a) + a.real * a.imag", Z, V),
    ("a.sum() + a.mean((0, -1), keepdims=True) + a.prod(0)", X, V),
    ("a.max(1) - a.min(-2)", X, V),
    ("a.max() + b.min()", N, D),
    ("(a > 1).any(0) | (a > -1).all(1, keepdims=True)", X, V),
    ("a.sum(-1) / a.shape[-1] * a.shape[0] ** -0.5", X, V),
    (
        "a.sum() / a.shape[0] ** 2 + a.shape[0] ** -1 / (a.shape[0] * a.shape[0])",
        np.ones(50000, "f"),
        V,
    ),
    ("a / a.shape[0] + (a < a.shape[0]) + (a == -1) + a / 256", np.full(300, 200, np.uint8), V),
    ("a.transpose(None)", X, V),
    ("a.T + a.transpose(2, 1, 0) + a.transpose((-1, 1, 0))", X, V),
    ("a.reshape(-1, a.shape[1])", X, V),
    ("a[1, ..., None, -1]", X, V),
    ("a[None, :, 1:, ::-2]", X, V),
    ("a[..., : a.shape[-1] // 2]", X, V),
    ("a[:, b]", X, np.int32(-1)),
    ("a.astype(np.int32) + a.astype(bool)", X * 3, V),
    ("a.astype(np.complex128)", Z, V),
    ("a[:: a.ndim][: 2 * a.shape[0] - 3]", X, V),
]


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(("text", "a", "b"), CASES, ids=[case[0] for case in CASES])
def test_like_numpy(text, a, b, dynamic):
    expression = eval(f"lambda a, b: {text}")
    assert_like(run(expression, [a, b], dynamic), expression(a, b))


@pytest.mark.parametrize("dynamic", [False, True])
def test_functions(dynamic):
    def ours(a, b):
        return (
            (a > 0)
            .where(abs(a).sqrt().log() + a.exp(), a.sin() * a.cos().tanh())
            .maximum(b)
            .minimum(2)
        )

    chosen = np.where(X > 0, np.log(np.sqrt(abs(X))) + np.exp(X), np.sin(X) * np.tanh(np.cos(X)))
    assert_like(run(ours, [X, V], dynamic), np.minimum(np.maximum(chosen, V), 2))


def test_the_maximum_of_complex_numbers_keeps_a_nan():
    a, b = np.complex64([np.nan, 1j, 2]), np.complex64([1, np.nan, 1j])
    assert_like(run(sx.Tensor.maximum, [a, b], False), np.maximum(a, b))


BOUND = st.none() | st.integers(-6, 6)


@hypothesis.given(
    BOUND, BOUND, st.sampled_from([None, 1, 2, 3, -1, -2]), st.integers(0, 5), st.booleans()
)
def test_any_slice(start, stop, step, size, dynamic):
    x, pick = np.arange(size, dtype=np.int32), operator.itemgetter(slice(start, stop, step))
    assert_like(run(pick, [x], dynamic), pick(x))


def test_narrow_types_are_summed_in_32_bits():
    ones = np.ones(600, ml_dtypes.bfloat16)
    assert_like(run(lambda x: x.sum() * 0.5 + x.mean(), [ones], False), ones.dtype.type(301))
    assert_like(run(sx.Tensor.sum, [np.int8([100, 100])], False), np.int32(200))


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda x: x + V[:3], "cannot be broadcast"),
        (lambda x: x @ x, "inner sizes"),
        (lambda x: x[2], "out of range"),
        (lambda x: x[0, 0, 0, 0], "too many"),
        (lambda x: x[x], "0-d integer"),
        (lambda x: x.sum(3), "axis 3"),
        (lambda x: x.reshape(5), "cannot reshape"),
        (lambda x: x & x, "cannot and"),
        (lambda x: x * 1j > 0, "no order"),
        (lambda x: x + "a", "an operand"),
        (lambda x: x.astype(np.int8) + 300, "300 does not fit"),
        (lambda x: x or 0, "where"),
    ],
)
def test_mistakes(m, mistake, cause):
    with pytest.raises((TypeError, ValueError, IndexError), match=cause):
        mistake(sx.Tensor(constant(X)))
    assert m.operation.verify()


COMPARISONS = [operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne]


def extremes(dtype):
    info = ml_dtypes.iinfo(dtype)
    near = [number for number in (-1, 0, 2**53, 2**53 + 1) if info.min <= number <= info.max]
    return np.array([info.min, info.max, *near], dtype)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int64, np.uint64, ml_dtypes.int4])
def test_integers_of_any_dtypes_compare_exactly(dtype):
    x = extremes(dtype)[:, None]
    others = [*map(extremes, (np.int64, np.uint64, np.uint32)), -1, 300, 2**63, -(2**70)]

    def compare(x):
        return [holds(sx.Tensor(x), other) for other in others for holds in COMPARISONS]

    exact = [f(x.astype(object), np.array(y, object)) for y in others for f in COMPARISONS]
    for got, expected in zip(sx.evaluate(build([x], compare), x), exact, strict=True):
        np.testing.assert_array_equal(got, expected)


@pytest.mark.parametrize(
    ("text", "dtype"),
    [
        ("x % n // 2 + x // n + (x >> n) + (x & n) + n % 2", np.uint8),
        ("x % (2 * n + 1) + x // (n * n)", np.int32),
        ("x + (n - 50100)", np.uint32),
        ("(x > 1 - n) & (x != -n) & (n * n > x)", np.uint64),
        ("(x < n * n) & (n * n - 1 > 0)", np.int32),
        ("x * 0 + (n * n - 1) // 2 + (n << 20) + (n + 2**40) + (n + (2**31 - 1))", np.int64),
    ],
)
def test_a_dynamic_size_is_not_wrapped(text, dtype):
    def compute(x, long):
        return eval(text, {"x": x, "n": long.shape[0]})

    x, long = np.array([200, 101], dtype), np.zeros(50000, bool)
    got = run(compute, [x, long], dynamic=True)
    assert got.dtype in (bool, dtype)
    assert got.tolist() == compute(x.astype(object), long).tolist()


@pytest.mark.parametrize(
    ("text", "dtype"),
    [
        ("x + n", np.uint8),
        ("n // x", np.int16),
        ("2**x * n", np.int8),
        ("x ** n", np.uint8),
        ("x.maximum(n * n)", np.int32),
        ("x % (1000 * n)", np.int32),
        ("x // -n", np.uint32),
        ("(x > 0).where(x, n - 1)", np.uint64),
        ("x * (x > 0).where(300, 0)", np.uint8),
    ],
)
def test_a_dynamic_size_that_may_not_fit_is_refused(text, dtype):
    with pytest.raises(ValueError, match=f"does not fit {np.dtype(dtype)}.*astype"):
        run(lambda x: eval(text, {"x": x, "n": x.shape[0]}), [np.ones(2, dtype)], dynamic=True)


def test_a_tensor_needs_its_own_context():
    with sx.module():
        x = sx.Tensor(constant(V))
    with pytest.raises(ValueError, match="insertion point"):
        x + x
    with sx.module(), pytest.raises(ValueError, match="another MLIR context"):
        x + x
