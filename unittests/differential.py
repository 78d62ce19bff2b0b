"""Seeded programs of one op each, run by `evaluate` and by `jax.jit`.

`python unittests/differential.py FIRST LAST` runs every op on every dtype for each of those seeds,
and prints what differs. Inputs keep away from what docs/numbers.md lists as open.
"""

import collections
import itertools
import sys
import warnings

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
from jax import lax

import stablehlo_ext as sx
from stablehlo_ext.types.dtypes import ELEMENT_TYPES, element_info

# XLA has no 6-bit floats, and JAX no arithmetic on the others that are left out.
DTYPES = [row.dtype for row in ELEMENT_TYPES if row.hlo not in (None, "s1", "u1") and row.bits != 6]
INDEX_DTYPES = [np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)]
NO_SUCH_PROGRAM = (
    TypeError,
    ValueError,
    NotImplementedError,
    jax.errors.JaxRuntimeError,
    jax.errors.JAXTypeError,
)


class Draw:
    def __init__(self, seed, name, dtype):
        self.rng = np.random.default_rng([seed, *name.encode(), *dtype.name.encode()])
        self.dtype, self.kind = dtype, element_info(dtype).kind

    def pick(self, items):
        return items[self.rng.integers(len(items))]

    def int(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def shape(self, rank=None, least=1):
        return tuple(self.int(least, 4) for _ in range(self.int(0, 3) if rank is None else rank))

    def small(self, shape, dtype=None, most=3):
        """Whole numbers, whose sums are the same in any order."""
        dtype = np.dtype(dtype or self.dtype)
        kind = element_info(dtype).kind
        if dtype == ml_dtypes.float8_e8m0fnu:
            return (2.0 ** self.rng.integers(0, 3, shape)).astype(dtype)
        x = self.rng.integers(0 if kind in "bu" else -most, 2 if kind == "b" else most + 1, shape)
        return np.asarray(
            x + 1j * self.rng.integers(-most, most + 1, shape) if kind == "c" else x
        ).astype(dtype)

    def any(self, shape=(40,), dtype=None):
        """Ordinary numbers and, for real types, the extremes."""
        dtype = np.dtype(dtype or self.dtype)
        kind, rng = element_info(dtype).kind, self.rng
        if kind == "b":
            return self.small(shape, dtype)
        if kind in "iu":
            info = ml_dtypes.iinfo(dtype)
            wide = np.int64 if kind == "i" else np.uint64
            edges = [
                info.min,
                info.min + 1,
                info.max - 1,
                info.max,
                0,
                1,
                max(-1, info.min),
                info.bits,
            ]
            pool = [*rng.integers(info.min, info.max, 8, wide, endpoint=True), *edges, *range(8)]
            return rng.choice(np.array(pool, wide), shape).astype(dtype)
        if kind == "c":
            pool = [*(rng.normal(size=12) + 1j * rng.normal(size=12)) * 2, 0, 1, 2, 4 + 1j]
            return np.asarray(rng.choice(pool, shape)).astype(dtype)
        edges = [0.0, -0.0, 1, -1, 0.5, 1.5, 2.5, -2.5, np.inf, -np.inf, np.nan]
        pool = np.array([*rng.normal(size=12) * 2, *rng.normal(size=3) * 30, *edges])
        if not np.isnan(np.array(np.nan).astype(dtype)):
            pool = pool[np.isfinite(pool)]
        return np.asarray(rng.choice(pool, shape)).astype(dtype)

    def index(self, shape, size):
        """Mostly inside, and sometimes as far outside as its dtype allows."""
        dtype = self.pick(INDEX_DTYPES)
        inside = self.rng.integers(0, size + 1, shape).astype(dtype)
        return np.where(self.rng.random(shape) < 0.7, inside, self.any(shape, dtype))


CASES = {}


def case(make):
    CASES[make.__name__] = make


def _elementwise(name, count):
    CASES[name] = lambda d: (getattr(lax, name), [d.any() for _ in range(count)])


for (
    name
) in """abs bitwise_not cbrt ceil clz cos exp expm1 floor imag is_finite log log1p logistic neg
real rsqrt sign sin sqrt tan tanh conj square""".split():
    _elementwise(name, 1)
for name in """add bitwise_and bitwise_or bitwise_xor complex div eq ge gt le lt max min mul ne
rem shift_left shift_right_arithmetic shift_right_logical sub""".split():
    _elementwise(name, 2)
_elementwise("clamp", 3)


def _without_complex_zeros(name):
    def make(d):
        x = d.any()
        return getattr(lax, name), [np.where(x == 0, x + 3, x) if d.kind == "c" else x, d.any()]

    CASES[name] = make


_without_complex_zeros("atan2")
_without_complex_zeros("pow")


@case
def population_count(d):
    x = d.any()  # In a narrow integer, older XLA counts the sign bits of a whole byte.
    is_narrow = d.kind == "i" and element_info(d.dtype).bits < 8
    return lax.population_count, [np.where(x < 0, ~x, x) if is_narrow else x]


@case
def round(d):
    method = d.pick(list(lax.RoundingMethod))
    return lambda x: lax.round(x, method), [d.any()]


@case
def select(d):
    return lax.select, [d.small(d.pick([(), (40,)]), bool), d.any(), d.any()]


def _convert(target):
    def make(d):
        x = d.any()
        if (
            d.kind in "fc" and element_info(target).kind in "iu"
        ):  # Out of range, the result is open.
            info, wide = (
                ml_dtypes.iinfo(target),
                x.real.astype(np.float64) if d.kind == "c" else x.astype(np.float64),
            )
            # XLA also takes 6, the largest 4-bit float, to be out of range.
            x = np.where(
                (wide >= info.min) & (wide <= info.max) & (abs(wide) != 6), x, np.ones_like(x)
            )
        return lambda x: lax.convert_element_type(x, target), [x]

    CASES[f"convert_to_{target.name}"] = make


for target in DTYPES:
    _convert(target)


@case
def bitcast(d):
    target = d.pick([t for t in DTYPES if element_info(t).kind in "iu"])
    ratio = element_info(target).bits // element_info(d.dtype).bits
    return lambda x: lax.bitcast_convert_type(x, target), [
        d.small((3, ratio) if ratio > 1 else (3,))
    ]


@case
def reduce_precision(d):
    bits = d.int(2, 9), d.int(0, 12)
    return lambda x: lax.reduce_precision(x, *bits), [d.any()]


@case
def rearrange(d):
    shape = d.shape(3, least=0)
    order, axis = d.rng.permutation(3).tolist(), d.int(0, 2)

    def fn(x):
        y = lax.rev(lax.transpose(x, order), [axis])
        y = lax.broadcast_in_dim(lax.concatenate([y, y], axis).ravel(), (2, 2 * x.size), [1])
        return y, lax.slice(x, [n // 3 for n in shape], shape, [1, 2, 3])

    return fn, [d.any(shape)]


@case
def pad(d):
    edges = [(d.int(-1, 2), d.int(-1, 2), d.int(0, 2)) for _ in range(2)]
    return lambda x, fill: lax.pad(x, fill, edges), [d.any(d.shape(2, least=2)), d.any(())]


@case
def iota(d):
    shape, axis = d.pick([d.shape(2), (2, 300)]), d.int(0, 1)
    if element_info(d.dtype).bits <= 8:
        shape = (2, 2)
    return lambda: lax.broadcasted_iota(d.dtype, shape, axis), []


@case
def dynamic_slice(d):
    def fn(x, block, start):
        corner = [start[0], start[1]]
        return lax.dynamic_slice_p.bind(
            x, *corner, slice_sizes=(2, 1)
        ), lax.dynamic_update_slice_p.bind(x, block, *corner)

    return fn, [d.any((200, 3)), d.any((2, 2)), d.index((2,), 200)]


@case
def gather(d):
    if d.int(0, 1):
        how, sizes = lax.GatherDimensionNumbers((1, 2), (), (0,)), (2, 3)
    else:
        how, sizes = lax.GatherDimensionNumbers((), (0,), (0,), (1,), (0,)), (1, 1)
    mode = d.pick(["clip", "promise_in_bounds"])
    return lambda x, i: lax.gather(x, i, how, sizes, mode=mode), [
        d.any((200, 3)),
        d.index((3, 1), 200),
    ]


@case
def scatter(d):
    combine = d.pick([lax.scatter_add, lax.scatter_mul, lax.scatter_min, lax.scatter_max])
    how = lax.ScatterDimensionNumbers((1,), (0,), (0,))
    return (
        lambda x, i, y: (combine(x, i, y, how, mode="promise_in_bounds"), x),
        [d.small((200, 2), most=1), d.index((3, 1), 200), d.small((3, 2), most=1)],
    )


def _reducer(d):
    if d.kind == "b":
        return d.pick([(lax.bitwise_or, False), (lax.bitwise_and, True), (lax.bitwise_xor, False)])
    options = [(lax.add, 0)] * 2
    if d.kind in "iu":
        info = ml_dtypes.iinfo(d.dtype)
        options += [(lax.mul, 1), (lax.max, info.min), (lax.min, info.max), (lax.bitwise_xor, 0)]
    elif d.kind == "f":
        options += [
            (lax.max, ml_dtypes.finfo(d.dtype).min),
            (lax.min, ml_dtypes.finfo(d.dtype).max),
        ]
    return d.pick(options)


@case
def reduce(d):
    (combine, start), shape = _reducer(d), d.pick([d.shape(3, least=0), (2, 1, 700)])
    if d.kind == "f" and element_info(d.dtype).bits <= 8:  # A long sum overflows.
        shape = (2, d.int(0, 1), 2)
    axes, x = [i for i in range(3) if d.int(0, 2)], d.small(shape, most=1)
    return lambda x: lax.reduce(x, np.array(start).astype(d.dtype), combine, axes), [abs(x)]


@case
def argmax(d):
    return lambda x: (lax.argmax(x, 1, np.int32), lax.argmin(x, 0, np.int32)), [d.any((4, 5))]


@case
def reduce_window(d):
    combine, start = _reducer(d)
    window, strides, spread, dilation = ([d.int(1, 2) for _ in range(2)] for _ in range(4))
    edges, first = [(d.int(0, 2), d.int(0, 2)) for _ in range(2)], np.array(start).astype(d.dtype)
    return lambda x: lax.reduce_window(
        x, first, combine, window, strides, edges, spread, dilation
    ), [d.small((4, 5), most=1)]


@case
def select_and_scatter(d):
    if d.kind != "f":
        raise TypeError("only a float has a gradient")

    def fn(x):
        pooled, back = jax.vjp(
            lambda x: lax.reduce_window(x, -np.inf, lax.max, (2, 2), (1, 2), "SAME"), x
        )
        return back(pooled)

    return fn, [d.small((4, 5), most=1)]


def _wider(d):
    wider = [
        t
        for t in DTYPES
        if element_info(t).kind == d.kind and t.itemsize > max(d.dtype.itemsize, 2)
    ]
    return d.pick([None, *wider])


@case
def dot_general(d):
    inner, result = d.pick([0, 1, 3, 600]), _wider(d)
    most = 100 if d.kind in "iu" and element_info(d.dtype).bits >= 8 else 1
    operands = [
        abs(d.small(shape, most=most)).astype(d.dtype) for shape in ((2, inner, 3), (inner, 2, 2))
    ]
    return lambda a, b: lax.dot_general(
        a, b, (([1], [0]), ([0], [1])), preferred_element_type=result
    ), operands


@case
def convolution(d):
    strides, spread, dilation = ([d.int(1, 2) for _ in range(2)] for _ in range(3))
    edges, result = [(d.int(-1, 2), d.int(0, 2)) for _ in range(2)], _wider(d)
    features, batches = d.pick([(1, 1), (2, 1), (1, 2)])
    layout = d.pick([("NCHW", "OIHW", "NCHW"), ("NCWH", "OIWH", "WCNH")])
    most = 100 if d.kind in "iu" and element_info(d.dtype).bits >= 8 else 1
    return (
        lambda x, w: lax.conv_general_dilated(
            x,
            w,
            strides,
            edges,
            spread,
            dilation,
            layout,
            features,
            batches,
            preferred_element_type=result,
        ),
        [d.small((2, 2 * features, 4, 5), most=most), d.small((4, 2, 2, 2), most=most)],
    )


@case
def sort(d):
    axis = d.int(0, 1)
    return lambda x, i: lax.sort((x, i), axis, is_stable=True), [
        d.any((4, 6)),
        np.arange(24).reshape(4, 6),
    ]


@case
def top_k(d):
    x = d.any((2, 9))
    return lambda x: lax.top_k(x, 4), [np.where(x == x, x, np.ones_like(x))]


@case
def control_flow(d):
    def fn(x, y, index):
        x, y = lax.fori_loop(0, 3, lambda _, pair: pair[::-1], (x, y))
        return lax.switch(index, [lambda: x, lambda: y, lambda: lax.optimization_barrier(x)[::-1]])

    return fn, [d.any((3,)), d.any((3,)), np.int32(d.int(-1, 3))]


@case
def fft(d):
    kind, n = d.pick(["FFT", "IFFT"] if d.kind == "c" else ["RFFT"]), d.int(1, 9)
    return lambda x: lax.fft(x, kind, (n,)) + 50, [d.small((2, n))]


@case
def triangular(d):
    a = np.tril(d.small((3, 3), most=1), -1) + np.eye(3, dtype=d.dtype) * d.dtype.type(2)
    flags = {
        n: bool(d.int(0, 1)) for n in ("left_side", "transpose_a", "conjugate_a", "unit_diagonal")
    }
    return lambda a, b: lax.linalg.triangular_solve(a, b, lower=True, **flags), [a, d.small((3, 3))]


@case
def random_bits(d):
    algorithm = d.pick([lax.RandomAlgorithm.RNG_THREE_FRY, lax.RandomAlgorithm.RNG_PHILOX])
    shape = d.shape()
    return lambda key: lax.rng_bit_generator(key, shape, d.dtype, algorithm), [
        d.any((4,), np.uint32)
    ]


def _agrees(got, want):
    row = element_info(want.dtype)
    if (got.shape, got.dtype) != (want.shape, want.dtype):
        return np.array(False)
    if row.kind in "biu":
        return np.asarray(got == want)
    if row.dtype == ml_dtypes.float8_e8m0fnu:  # It has no 0 and no sign; XLA gives NaN for those.
        got = np.where(np.isnan(want), want, got)
    info = ml_dtypes.finfo(want.dtype)
    got, want = (x.astype(np.complex128 if row.kind == "c" else np.float64) for x in (got, want))
    # XLA approximates functions to some units in the last place, and flushes subnormal results.
    slack = float(info.eps) * (1 if row.bits <= 16 else 64)
    return np.isclose(got, want, slack, float(info.smallest_normal), equal_nan=True)


def run_case(seed, name, dtype, engine="interpreter"):
    """`same`, `no such program` if JAX has none, or what differs."""
    d = Draw(seed, name, dtype)
    with jax.enable_x64(True), warnings.catch_warnings(action="ignore"):
        try:
            fn, args = CASES[name](d)
            want = [np.asarray(x) for x in jax.tree.leaves(jax.jit(fn)(*args))]
        except NO_SUCH_PROGRAM:
            return "no such program"
        # As constants they go through the refiner's folder too.
        programs = {
            "arguments": (jax.jit(fn).lower(*args), args),
            "constants": (jax.jit(lambda: fn(*map(jnp.asarray, args))).lower(), []),
        }
        for form, (program, given) in programs.items():
            try:
                results = sx.evaluate(program, *given, engine=engine)
            except ValueError as error:
                return f"on {form}: {error}"
            for got, wanted in zip(results, want, strict=True):
                if not (agrees := _agrees(got, wanted)).all():
                    where = (
                        ~np.broadcast_to(agrees, got.shape) if got.shape == wanted.shape else ...
                    )
                    inputs = [x[where][:4] for x in args if x.shape == got.shape]
                    return f"on {form} {inputs}: got {got[where][:4]}, JAX has {wanted[where][:4]}"
    return "same"


def main(first, last, *names):
    counts = collections.Counter()
    for seed, name in itertools.product(range(int(first), int(last) + 1), names or CASES):
        for dtype in DTYPES:
            outcome = run_case(seed, name, dtype)
            if outcome not in ("same", "no such program"):
                print(
                    f"seed {seed}, {name}, {dtype}: {' '.join(outcome.split())[:400]}", flush=True
                )
                outcome = "different"
            counts[outcome] += 1
        jax.clear_caches()
    print(dict(counts))
    return bool(counts["different"])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
