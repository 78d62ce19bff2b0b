import hypothesis
import hypothesis.strategies as st
import numpy as np
import pytest
from jax import lax
from support import T, assert_same_bits, build, constant

import stablehlo_ext as sx
from stablehlo_ext import _bindings, stablehlo
from stablehlo_ext.core.bytecode import to_bytecode
from stablehlo_ext.core.isolation import run_isolated


def greater(a, b, *_):
    return stablehlo.compare(a, b, stablehlo.ComparisonDirectionAttr.get("GT"))


def computed(number):
    """A size that is not a constant, though the refiner can work it out."""
    return stablehlo.add(constant(np.int32(number - 1)), constant(np.int32(1)))


def assert_xla_accepts(module):
    """XLA's refiner, without any of the help that `specialize` gives it."""
    refined = run_isolated("XLA", _bindings.refine_shapes, to_bytecode(module.operation), True)
    assert "@stablehlo.dynamic" not in str(sx.parse(refined))


@st.composite
def windows(draw):
    rank = draw(st.integers(1, 2))

    def each(entries):
        return draw(st.lists(entries, min_size=rank, max_size=rank))

    sizes = st.integers(1, 3)
    window = {
        n: each(sizes)
        for n in ("window_dimensions", "window_strides", "base_dilations", "window_dilations")
    }
    return each(st.integers(2, 6)), {
        **window,
        "padding": each(st.tuples(st.integers(-1, 2), st.integers(0, 2))),
    }


@hypothesis.settings(max_examples=30)
@hypothesis.given(windows(), st.booleans())
def test_reduce_window_is_jaxs(case, mixed):
    shape, window = case
    x = np.random.default_rng(0).integers(-9, 9, shape, np.int32)
    names = "window_dimensions window_strides padding base_dilations window_dilations".split()
    expected = lax.reduce_window(x, np.int32(0), lax.add, *[window[name] for name in names])

    def body(value):
        given = dict(window)
        if mixed:
            given["window_strides"] = [
                computed(window["window_strides"][0]),
                *window["window_strides"][1:],
            ]
            given["padding"] = [(low, computed(high)) for low, high in window["padding"]]
        op = sx.dynamic_reduce_window([value], [constant(np.int32(0))], stablehlo.add, **given)
        assert sx.shape(op.results[0]) == ((None,) * x.ndim if mixed else expected.shape)
        return op

    module = build([x], body)
    assert_xla_accepts(module)
    assert_same_bits(sx.evaluate(module, x)[0], expected)


def test_a_body_by_name_or_op_may_be_wider(m):
    wide = sx.function("wide", [T("tensor<i32>")] * 2, public=False)(stablehlo.add)

    @sx.function("main", [T("tensor<?xi8>")])
    def _(x):
        zero = constant(np.int8(0))
        return [
            sx.dynamic_reduce_window([x], [zero], body, window_dimensions=[2])
            for body in (wide, "wide")
        ]

    assert [r.tolist() for r in sx.evaluate(m, [100, 100, 1])] == [[200, 101]] * 2


@pytest.mark.parametrize("algorithm", ["DEFAULT", "THREE_FRY", "PHILOX"])
def test_random_bits_are_those_of_the_static_op(algorithm):
    state = np.uint64([2**63 + 5, 7])

    def dynamic(s):
        return sx.dynamic_rng_bit_generator(s, [2, computed(3)], np.uint32, algorithm=algorithm)

    def static(s):
        attribute = stablehlo.RngAlgorithmAttr.get(algorithm)
        return stablehlo.RngBitGeneratorOp(s.type, T("tensor<2x3xui32>"), attribute, s)

    assert_xla_accepts(build([state], dynamic))
    ours, theirs = (sx.evaluate(build([state], b), state, engine="xla") for b in (dynamic, static))
    for got, expected in zip(ours, theirs, strict=True):
        assert_same_bits(got, expected)


@pytest.mark.parametrize("size", [int, computed, lambda k: constant(np.int64(k))])
def test_top_k_and_approx_top_k(size):
    x = np.float32([[1, 7, 3], [9, 2, 8]])

    def body(value):
        lowest = constant(np.float32(-np.inf))
        approx = sx.dynamic_approx_top_k([value], [lowest], size(1), greater, reduction_dim=0)
        return [*sx.dynamic_top_k(value, size(2)).results, approx]

    assert_xla_accepts(build([x], body))
    results = sx.evaluate(build([sx.ShapedArray([None, None], x.dtype)], body), x)
    assert [r.tolist() for r in results] == [[[7, 3], [9, 8]], [[1, 2], [0, 2]], [[9, 7, 8]]]


def test_unaggregated_results_have_jaxs_shape():
    x = np.arange(5000, dtype=np.float32)

    def body(value):
        lowest = constant(np.float32(-np.inf))
        return sx.dynamic_approx_top_k(
            [value], [lowest], 3, greater, reduction_dim=0, aggregate_to_topk=False
        )

    [got] = sx.evaluate(build([x], body), x, engine="xla")
    assert got.shape == lax.approx_max_k(x, 3, aggregate_to_topk=False)[0].shape
    assert got[:3].tolist() == [4999, 4998, 4997]


def window(x, zero, body=stablehlo.add, **options):
    return sx.dynamic_reduce_window([x], [zero], body, **{"window_dimensions": [2], **options})


def approx(x, zero, k=1, comparator=greater, **options):
    return sx.dynamic_approx_top_k([x], [zero], k, comparator, **{"reduction_dim": 0, **options})


MISTAKES = {
    r"top_k \(C3\)": lambda x, zero, n: sx.dynamic_top_k(x, 7),
    r"top_k \(I2\): expects k >= 0": lambda x, zero, n: sx.dynamic_top_k(x, -1),
    r"top_k \(I2\).*integer": lambda x, zero, n: sx.dynamic_top_k(x, zero),
    r"top_k \(I1\)": lambda x, zero, n: sx.dynamic_top_k(zero, 1),
    r"top_k \(arity\)": lambda x, zero, n: sx.dynamic_top_k(x, 1, result_types=[x.type]),
    "k must be an integer": lambda x, zero, n: sx.dynamic_top_k(x, 1.5),
    r"window \(C4\)": lambda x, zero, n: window(x, zero, window_dimensions=[n, 2]),
    r"window \(C7\)": lambda x, zero, n: window(x, zero, window_strides=[0]),
    r"window \(C5\)": lambda x, zero, n: window(x, zero, window_dimensions=[-1], padding=[(n, 0)]),
    r"window \(C3\)": lambda x, zero, n: window(x, n),
    r"window \(C13\).*not defined": lambda x, zero, n: window(x, zero, "absent"),
    r"window \(C13\).*to have type": lambda x, zero, n: window(x, zero, greater),
    r"padding\[0\] must be a \(low, high\)": lambda x, zero, n: window(x, zero, padding=[(n,)]),
    r"window_strides\[0\] must be": lambda x, zero, n: window(x, zero, window_strides=[x]),
    "defined outside": lambda x, zero, n: window(x, zero, lambda a, b: stablehlo.add(a, zero)),
    "division by zero": lambda x, zero, n: window(x, zero, lambda a, b: 1 / 0),
    "by zero": lambda x, zero, n: window(
        x, zero, lambda a, b: window(constant([1.0]), constant(0.0)) and 1 / 0
    ),
    "body must be": lambda x, zero, n: window(x, zero, 3),
    "algorithm must be": lambda x, zero, n: sx.dynamic_rng_bit_generator(
        x, [n], "u4", algorithm="philox"
    ),
    r"generator \(I2\)": lambda x, zero, n: sx.dynamic_rng_bit_generator(x, [n, 2], "u4"),
    r"approx_top_k \(I3\)": lambda x, zero, n: approx(x, zero, 5),
    r"approx_top_k \(C9\)": lambda x, zero, n: approx(x, zero, reduction_dim=1),
    r"approx_top_k \(attribute\)": lambda x, zero, n: approx(x, zero, n, stablehlo.add),
    "recall_target": lambda x, zero, n: approx(x, zero, recall_target=0),
    "needs a constant k": lambda x, zero, n: approx(x, zero, n, aggregate_to_topk=False),
}


@pytest.mark.parametrize("cause", MISTAKES)
def test_a_failure_leaves_no_op_constant_or_function(m, cause):
    def body(*values):
        with pytest.raises((ValueError, TypeError, ZeroDivisionError), match=cause):
            MISTAKES[cause](*values)
        assert [use for value in values for use in value.uses] == []

    main = sx.function("main", map(T, ["tensor<4xf32>", "tensor<f32>", "tensor<i32>"]))(body)
    assert (len(m.body.operations), len(main.entry_block.operations)) == (1, 1)
