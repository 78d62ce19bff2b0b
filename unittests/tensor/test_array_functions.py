"""The public array functions and loops, against NumPy at static and at dynamic sizes."""

import collections
import inspect
import math
import operator
import types

import numpy as np
import pytest
from support import build, constant

import stablehlo_ext as sx
from stablehlo_ext.core.diagnostics import file_line_col
from stablehlo_ext.core.operations import find_ops

X = np.random.default_rng(0).normal(size=(2, 3, 4)).astype("f")
V, ODD = np.float32([3, -1, 0.5, 2]), np.float32([[0, np.nan, -0.0, 7, np.nan], [2, 9, 9, -1, 2]])
I2 = np.int64([[2, -1], [0, -3]])


def clamp(start, length, size):
    return max(min(int(start) + size * int(start < 0), size - length), 0)


def update(x, block, start, axis):
    x = np.moveaxis(x.astype(np.result_type(x, block)), axis, 0)
    start = clamp(start, block.shape[axis], len(x))
    x[start : start + block.shape[axis]] = np.moveaxis(block, axis, 0)
    return np.moveaxis(x, 0, axis)


def while_loop(cond, body, state):
    while cond(state):
        state = body(state)
    return state


def fori_loop(lower, upper, body, state):
    for i in range(lower, upper):
        state = body(i, state)
    return state


NUMPY = types.SimpleNamespace(
    asarray=np.asarray,
    full=np.full,
    concatenate=np.concatenate,
    take=np.take,
    take_along_axis=np.take_along_axis,
    gather=lambda x, indices: x[tuple(indices)],
    arange=lambda *args, dtype=np.int32: np.arange(*map(int, args)).astype(dtype),
    argmax=lambda *args, **options: np.argmax(*args, **options).astype(np.int32),
    argsort=lambda *args: np.argsort(*args, kind="stable").astype(np.int32),
    min_dim=min,
    max_dim=max,
    dynamic_slice_in_dim=lambda x, i, n, k: x.take(clamp(i, n, x.shape[k]) + np.arange(n), k),
    dynamic_index_in_dim=lambda x, i, k, keep: x.take([i] if keep else i, k),
    dynamic_update_slice_in_dim=update,
    while_loop=while_loop,
    fori_loop=fori_loop,
)
Pair = collections.namedtuple("Pair", "i x")

CASES = [
    ("f.asarray([1, 2, 3, 4], np.int8) * b + f.asarray(a, np.float64)", X, V),
    ("f.full(a.shape, b) + f.full(a.shape[-1], 2, np.int8) + f.full((), 1.5, 'f')", X, V),
    ("f.arange(a.shape[0], a.shape[2] + 7, 3)", X, V),
    ("f.arange(a.shape[2], -3, -2, dtype=np.float32)", X, V),
    ("f.arange(a.shape[0] - 5)", X, V),
    ("f.arange(2**40, 2**40 + a.shape[0], dtype=np.int64)", X, V),
    ("f.arange(f.min_dim(a.shape[1], 9), f.max_dim(a.shape[0], 5))", X, V),
    ("f.concatenate([a, a[:, :1] > 0, b], -2)", X, X.astype(np.float64)),
    ("f.concatenate([a, b, 7], None)", I2, V),
    ("f.take(a, b, -2)", X, I2),
    ("f.take(a, b)", X, np.int8([-24, 23])),
    ("f.take(a, b, 2) + f.take(a, [-1, 0], 1).sum() + f.take(a, [], 0).sum()", X, np.uint64(3)),
    ("f.take(a, b, 0)", np.arange(300), np.int8([-1, 127])),
    ("f.take_along_axis(a, b[:, :, None], 1)", X, I2),
    ("f.take_along_axis(a[:1], b, -1)", X[0], I2),
    ("f.gather(a, [1, b, b[0]])", X, I2),
    ("f.dynamic_slice_in_dim(a, b, a.shape[0], -1)", X, np.int8(-3)),
    (
        "f.dynamic_slice_in_dim(a, b, 2, 2) + f.dynamic_slice_in_dim(a, -3, 2, 2)",
        X,
        np.int64(2**32),
    ),
    (
        "f.dynamic_index_in_dim(a, b, 1, True) + f.dynamic_index_in_dim(a, -1, 0, False)",
        X,
        I2[0, 1],
    ),
    ("f.dynamic_update_slice_in_dim(a > 0, a[:, :2], b, -2)", X, np.uint64(2**63)),
    ("f.argmax(a, -1) * 100 + f.argmax(a, 0, keepdims=True).max() * 10 + f.argmax(b)", ODD, X),
    ("f.argmax(a > 1, keepdims=True)", X, V),
    ("f.argsort(a) * 10 + f.argsort(a, 0)", ODD, V),
    ("f.argsort(a, None)", np.uint8([[200, 3], [3, 0]]), V),
    ("f.fori_loop(0, a.shape[0], lambda i, s: s + a[i] * i + b, a[0])", X, V),
    ("f.fori_loop(1, b, lambda i, s: s + a[i], 0.0)", V, np.uint8(3)),
    ("f.fori_loop(b, b + 3, lambda i, s: s + i, a)", I2, np.int64(2**40)),
    (
        "f.fori_loop(0, 3, lambda i, s: s + i, a) + f.fori_loop(3, 0, operator.add, b)",
        *[np.uint8([1])] * 2,
    ),
    ("f.fori_loop(0, 2, lambda i, s: f.fori_loop(0, i + 1, lambda j, t: t * j + b, s), a)", X, V),
    ("f.while_loop(lambda s: s.i < 3, lambda s: Pair(s.i + 1, s.x * s.i + b), Pair(0, a)).x", X, V),
    ("f.while_loop(lambda s: s[1].max() < 9, lambda s: {1: s[1] * 2}, {1: a})[1]", V, V),
]


def module_of(expression, arrays, dynamic):
    avals = [sx.ShapedArray([None] * x.ndim if dynamic else x.shape, x.dtype) for x in arrays]
    return build(avals, lambda *values: expression(*map(sx.Tensor, values)))


def run(expression, *arrays, dynamic=False):
    return sx.evaluate(module_of(expression, arrays, dynamic), *arrays)[0]


def against_numpy(text, a, b, dynamic, evaluate):
    expression = eval(f"lambda f, a, b: {text}", globals() | {"operator": operator})
    module = module_of(lambda *args: expression(sx, *args), [a, b], dynamic)
    [got], expected = evaluate(module, a, b), np.asarray(expression(NUMPY, a, b))
    if expected.dtype.kind == "f":
        np.testing.assert_allclose(got, expected, 1e-5, 1e-6, strict=True)
    else:
        np.testing.assert_array_equal(got, expected, strict=True)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(("text", "a", "b"), CASES, ids=[case[0] for case in CASES])
def test_like_numpy(text, a, b, dynamic):
    against_numpy(text, a, b, dynamic, sx.evaluate)


@pytest.mark.slow
@pytest.mark.parametrize(("text", "a", "b"), CASES, ids=[case[0] for case in CASES])
def test_like_numpy_on_iree(text, a, b):
    pytest.importorskip("iree.compiler")

    def evaluate(module, *arrays):
        # IREE cannot compile a widening `convert` that it has fused into a dynamic `concatenate`.
        widens = text.startswith("f.concatenate") or (text.startswith("f.take") and b.itemsize < 4)
        return sx.compile(module, engine="iree", dynamic=not widens)(*arrays)

    against_numpy(text, a, b, True, evaluate)


@pytest.mark.parametrize(
    ("data", "fill"), [(V, np.nan), (np.int8(V), -128), (np.uint8(abs(V)), 255), (V < -5, True)]
)
def test_an_index_out_of_range_at_run_time_gives_the_fill_value(data, fill):
    indices, expected = np.int64([1, 4, -5, 2**32, -(2**63)]), [data[1], *[fill] * 4]
    for take in (sx.take, sx.take_along_axis, lambda x, i: sx.gather(x, [i])):
        np.testing.assert_array_equal(run(take, data, indices), expected)


def test_a_given_fill_value_and_descending_order():
    assert run(lambda x: sx.take(x, [9, 0], fill_value=7), V).tolist() == [7, 3]
    assert run(lambda x: sx.take(x, [9, 0], fill_value=7), V[:0]).tolist() == [7, 7]
    assert run(lambda x: sx.argsort(x, descending=True), ODD)[0].tolist() == [1, 4, 3, 0, 2]


def test_a_python_int_state_widens_if_it_may_outgrow_int32():
    assert run(lambda x: sx.fori_loop(1, 16, operator.mul, 1), V) == math.factorial(15)
    assert run(lambda x: sx.fori_loop(0, 6, lambda i, s: s * 100 + 1, 0), V) == 10101010101


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_size_is_an_int32_by_default(dynamic):
    assert run(lambda x: sx.full(1, x.shape[0]), V, dynamic=dynamic).dtype == np.int32


@pytest.mark.parametrize(
    "mismatch",
    [
        lambda x: sx.fori_loop(0, 2, lambda i, s: s[:1], x),
        lambda x: sx.fori_loop(0, 2, lambda i, s: sx.concatenate([s, s]), x),
        lambda x: sx.concatenate([x, x[:, :1]]),
        lambda x: sx.dynamic_slice_in_dim(x, 0, 3),
        lambda x: sx.dynamic_update_slice_in_dim(x, x[:1, :1], 0, 0),
    ],
)
def test_dynamic_sizes_that_turn_out_wrong_are_refused(mismatch):
    module = module_of(mismatch, [X], dynamic=True)
    with pytest.raises(ValueError, match=r"test_array_functions\.py"):
        sx.evaluate(module, X)


MISTAKES = [
    ("sx.asarray('a')", "^a"),
    ("sx.asarray(300, np.int8)", "a: 300 does not fit"),
    ("sx.full([2, -1], 0)", "shape must be at least 0"),
    ("sx.full([2], x)", "fill_value: cannot broadcast"),
    ("sx.full([2], n, np.int8)", "fill_value .* does not fit int8"),
    ("sx.arange(0.5)", "stop must be an integer"),
    ("sx.arange(0, 5, 0)", "step must not be 0"),
    ("sx.arange(300, dtype=np.uint8)", "dtype: .* does not fit uint8"),
    ("sx.arange(square, square)", "dtype: .* does not fit int32"),
    ("sx.arange(2**32)", "at most"),
    ("sx.min_dim(1, x)", "d2 must be an integer"),
    ("sx.concatenate([])", "arrays must not be empty"),
    ("sx.concatenate(x)", "arrays must be a sequence"),
    ("sx.concatenate([x, X[:, :1]])", r"arrays\[1\] must have the shape of arrays\[0\]"),
    ("sx.concatenate([x, 1])", r"axis 0 is out of range for arrays\[1\]"),
    ("sx.take(x, [0, -3], 0)", "indices: index -3 is out of range"),
    ("sx.take(x, [True], 0)", "indices must be integers"),
    ("sx.take(x, 0, 3)", "axis 3"),
    ("sx.take(x, n, 0, fill_value=V)", "fill_value must be a scalar"),
    ("sx.take_along_axis(x, [0], 0)", "indices must have rank 3"),
    ("sx.take_along_axis(x, np.zeros((1, 2, 1), int), 0)", "arr and indices"),
    ("sx.gather(x, [0])", "one item for each dimension"),
    ("sx.gather(x, [0, 2**32, 0])", r"indices\[1\]: index 4294967296"),
    ("sx.dynamic_slice_in_dim(x, 1, 2)", "start_index 1 is out of range"),
    ("sx.dynamic_slice_in_dim(x, n, 3)", "slice_size does not fit"),
    ("sx.dynamic_index_in_dim(x, -3)", "index -3 is out of range"),
    ("sx.dynamic_update_slice_in_dim(x, X[:1, :1], 0, 0)", "update must have the shape"),
    ("sx.argmax(X[:0], 0)", "must not be empty"),
    ("sx.argsort(V * 1j)", "no order"),
    ("sx.while_loop(lambda s: s > 0, abs, x)", "cond_fun must return a 0-d boolean"),
    ("sx.while_loop(None, abs, x)", "cond_fun must be callable"),
    ("sx.fori_loop(0, 2.0, abs, x)", "upper must be an integer"),
    ("sx.fori_loop(0, 2, lambda i, s: s / 2, I2)", r"int64\[2, 2\], but it returned float64"),
    ("sx.fori_loop(0, 2, lambda i, s: 0.5, I2[0, 0])", "but it returned float64"),
    ("sx.fori_loop(0, 2, lambda i, s: [s[0], s[1][:1]], (0, x))", r"type of init_val\[1\]"),
    ("sx.fori_loop(0, 2, lambda i, s: s[0], (x, x))", "structure of init_val"),
    ("sx.fori_loop(0, 2, lambda i, s: None, x)", "but it returned None"),
    ("sx.fori_loop(0, 300, lambda i, s: i, np.uint8(0))", "does not fit uint8"),
]


@pytest.mark.parametrize(("text", "cause"), MISTAKES, ids=[case[0] for case in MISTAKES])
def test_a_mistake_names_its_cause_and_leaves_the_ir_alone(m, text, cause):
    vector = sx.custom_call("f", result_types=[sx.ShapedArray([None], "f")], operands=[])
    names = {"x": sx.Tensor(constant(X)), "n": sx.Tensor(vector).shape[0]}
    names["square"] = names["n"] ** 2
    before = str(m)
    with pytest.raises((TypeError, ValueError, IndexError), match=cause):
        eval(text, globals() | names)
    assert str(m) == before


def test_each_op_gets_its_own_line():
    def body(i, s):
        return s + sx.argsort(s).sum()

    def main(x):
        return sx.fori_loop(0, 2, body, x)

    module = build([sx.ShapedArray([None], np.int32)], main)
    lines = {op.name: file_line_col(op.location).line for op in find_ops(module.operation)[:-3]}
    inner, outer = (inspect.getsourcelines(f)[1] + 1 for f in (body, main))
    assert set(lines.values()) == {inner, outer}
    assert [lines[f"stablehlo.{name}"] for name in ("sort", "reduce", "while")] == [
        inner,
        inner,
        outer,
    ]
