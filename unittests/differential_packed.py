"""The programs of differential.py and some more, run by a compiler and by `jax.jit` on edge values.

Compiling is what costs, so many cases share one module, which is split only if it fails. An engine
is a function from an export and its flat arguments to its flat results. It refuses by raising a
ValueError.
"""

import itertools
import warnings
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
from differential import CASES as COMMON_CASES, DTYPES as ALL_DTYPES, NO_SUCH_PROGRAM, Draw
from jax import lax

from stablehlo_ext.types.dtypes import element_info

DTYPES = {d.name: d for d in ALL_DTYPES if element_info(d).bits >= 8 or d == np.bool_}
CASES_PER_MODULE = 40


def edge_values(dtype):
    """The values of `dtype` at which implementations tend to go wrong. None is subnormal."""
    kind = element_info(dtype).kind
    if kind == "b":
        return np.array([False, True])
    if kind in "iu":
        info = np.iinfo(dtype)
        values = [0, 1, 2, 3, 7, info.bits - 1, info.bits, 64, 65, 127, info.max // 2 + 1]
        values += [info.max - 1, info.max, *([info.min, info.min + 1, -1, -2, -7] * (kind == "i"))]
        return np.array(values, dtype)
    info = ml_dtypes.finfo(dtype)
    low, high = float(info.smallest_normal), float(info.max)
    if kind == "c":
        parts = [0, 1e-4, 0.6, 1, 2.5, 30, low**0.6, high**0.6]
        parts += [-part for part in parts[1:]]
        return np.array([complex(*pair) for pair in itertools.product(parts, parts)], dtype)
    values = [0, low * 4, low**0.6, 1e-8, 1e-4, 0.01, 0.3, 0.5, 1 - float(info.eps), 1, 1.001, 1.5]
    values += [np.pi / 2, 2, 2.5, 3, np.pi, 10, 25, 87, 100.5, 355, 1e4, 2**23 + 1, 3e9, high**0.6]
    values = np.array([*values, high / 4, high, np.inf, np.nan])
    values = values[(values == 0) | ~(values < low)]
    return np.concatenate([values, -values[:-1]]).astype(dtype)


CASES = {
    name: make
    for name, make in COMMON_CASES.items()
    if not name.startswith("convert_to_") and name != "bitcast"
}


def case(make):
    CASES[make.__name__] = make


FUNCTIONS = set()


def _unary(name, fn):
    FUNCTIONS.add(name)

    def make(d):
        if d.kind != "f":
            return fn, [np.concatenate([edge_values(d.dtype), d.any()])]
        spread = d.rng.normal(size=400) * 10 ** d.rng.uniform(-2, 3, 400)
        return fn, [np.concatenate([edge_values(d.dtype), spread.astype(d.dtype)])]

    CASES[name] = make


def _binary(name):
    FUNCTIONS.add(name)

    def make(d):
        edges = edge_values(d.dtype)
        edges = d.rng.choice(edges, 60, replace=False) if d.kind == "c" else edges
        if d.kind == "c" and name in ("atan2", "pow"):  # At the edges, they are ill-conditioned.
            return COMMON_CASES[name](d)
        pairs = [x.ravel() for x in np.meshgrid(edges, edges)]
        return getattr(lax, name), [np.concatenate([x, d.any()]) for x in pairs]

    CASES[name] = make


for name in """abs bitwise_not cbrt ceil clz cos exp expm1 floor is_finite log log1p logistic neg
population_count rsqrt sign sin sqrt tan tanh""".split():
    _unary(name, getattr(lax, name))
for method in lax.RoundingMethod:
    _unary(method.name.lower(), lambda x, method=method: lax.round(x, method))
for name in "add atan2 div eq ge lt max min mul ne pow rem sub".split():
    _binary(name)
for name in "shift_left shift_right_arithmetic shift_right_logical".split():
    _binary(name)
for name in "round real square gt le bitwise_or".split():  # Others have their code.
    del CASES[name]


@case
def convert(d):
    x = np.concatenate([edge_values(d.dtype), d.any()])
    targets = "bool int8 uint8 int32 uint32 int64 uint64 bfloat16 float16 float32 float64 complex64"
    return lambda x: [lax.convert_element_type(x, DTYPES[t]) for t in targets.split()], [x]


@case
def bitcast(d):
    if d.kind in "bc":
        raise TypeError("it has no bitcast")
    x = d.small((3, 8 // d.dtype.itemsize))
    wide = x[:, 0] if d.dtype.itemsize == 8 else x
    cast = lax.bitcast_convert_type
    return lambda x, wide: (cast(x, np.uint8), cast(wide, np.int64)), [x, wide]


@case
def integer_power(d):
    if d.kind not in "iu":
        raise TypeError("`pow` covers it")
    _, (x, y) = CASES["pow"](d)
    return lambda x, y: lax.pow_p.bind(x, y), [x, y]


@case
def total_order(d):
    args = CASES["lt"](d)[1]
    if d.kind == "f" and d.dtype.itemsize == 1:  # An engine converts these, which may lose -NaN.
        args = [np.where(x != x, abs(x), x) for x in args]
    return lambda x, y: (lax.lt_to_p.bind(x, y), lax.eq_to_p.bind(x, y)), args


@case
def converted_product(d):
    """A compiler may fuse a `convert` into the product that follows it."""

    def fn(x, weights, kernel):
        image = x.astype(np.float32)[None, None]
        return (
            jnp.matmul(x.astype(np.float32), weights),
            lax.dot(x.astype(np.int32), x.T.astype(np.int32)),
            lax.conv(image, kernel, (1, 1), "VALID"),
        )

    x = d.any((4, 3)) if d.kind in "biu" and d.dtype.itemsize < 4 else d.small((4, 3))
    return fn, [x, d.small((3, 2), np.float32), d.small((1, 1, 2, 2), np.float32)]


@case
def converted_move(d):
    """A compiler may fuse a `convert` into an op that only moves elements."""
    wide = np.complex128 if d.kind == "c" else np.float64

    def fn(x, y, i):
        a, b, c, e, f = (x[k].astype(wide) for k in range(5))
        return jnp.concatenate([a, y]), b[::-1], c[i], e[1:], jnp.pad(f, 1)

    return lambda *args: fn(args[:5], *args[5:]), [
        *[d.any((6,)) for _ in range(5)],
        d.small((6,), wide),
        d.index((4,), 5),
    ]


@case
def round_trip(d):
    """A compiler may drop a pair of conversions, though the first loses bits."""
    if d.dtype == np.float16:
        raise TypeError("bf16 is no narrower, and may keep excess precision")
    narrow = {"f": ml_dtypes.bfloat16, "c": np.float32}.get(d.kind, np.int8)
    return lambda x: x.astype(narrow).astype(d.dtype), [d.any()]


@case
def matrix_products(d):
    shapes = (5, 3), (3, 4), (3,), (5, 0), (0, 4)
    return (
        lambda a, b, v, e, f: (a @ b, a @ v, v @ v, e @ f, f @ b.T),
        [d.any(s) if d.kind in "biu" else d.small(s) for s in shapes],
    )


@case
def long_sum(d):
    if d.kind == "f" and d.dtype.itemsize == 1:
        raise TypeError("it overflows")
    return (
        lambda x: (lax.reduce_sum(x, [0]), jnp.dot(x.T, x)),
        [np.ones((4096, 2), d.dtype)],
    )


@case
def extremes(d):
    x = d.rng.choice(edge_values(d.dtype), (20, 3))
    return lambda x: (x.max(1), x.min(1), x.ravel().argmax()), [x]


@case
def running(d):
    fn = d.pick([lax.cumsum, lax.cummax, lax.cummin, lax.cumprod])
    x = d.any((6, 3)) if d.kind in "iu" else d.small((6, 3), most=1)
    return lambda x: (fn(x, 0), fn(x, 1, reverse=True)), [x]


@case
def initial_value(d):
    """It need not be the identity, as long as applying it twice changes nothing."""
    one = np.ones((), d.dtype)
    return lambda x: (
        lax.reduce_window(x, one, lax.max, (3,), (1,), [(2, 0)]),
        lax.reduce_window(x, one, lax.min, (2,), (1,), [(0, 0)]),
        lax.reduce(x, one, lax.max, [0]),
    ), [np.array([0, 0, 1] if d.kind in "bu" else [-1, -2, 5]).astype(d.dtype)]


@case
def pooling(d):
    combine, start = d.pick([(lax.max, 0), (lax.add, 0), (lax.min, 100)])
    x = d.any((2, 5, 5, 3)) if d.kind in "iu" else d.small((2, 5, 5, 3), most=1)
    first, padding = np.array(start).astype(d.dtype), d.pick(["SAME", "VALID"])
    return lambda x: lax.reduce_window(x, first, combine, (1, 2, 2, 1), (1, 2, 1, 1), padding), [x]


@case
def take(d):
    return (
        lambda x, i: (x[i], x[:, i], x.ravel()[i], x.at[i[:1]].set(x[:1])),
        [d.any((200, 3)), d.index((4,), 200)],
    )


@case
def scatter_around_a_window(d):
    return (
        lambda x, i, u: x.at[i[:, 0], :, i[:, 1]].set(u, unique_indices=True),
        [d.any((4, 5, 3)), np.int32([[0, 1], [2, 2], [9, 0]]), d.any((3, 5))],
    )


@case
def random_indexing(d):
    """A gather and a scatter whose dimensions have their roles by chance."""
    shape, count = (4, 5, 3), d.int(1, 3)
    indexed = tuple(d.rng.permutation(3)[:count].tolist())
    dropped = tuple(axis for axis in range(3) if d.int(0, 9) < (9 if axis in indexed else 1))
    sizes = [1 if i in dropped else d.pick([n, n, n, 2]) for i, n in enumerate(shape)]
    batch = d.pick([(), (3,), (2, 3)])
    rank = len(batch) + 3 - len(dropped)
    window = tuple(sorted(d.rng.permutation(rank)[: 3 - len(dropped)].tolist()))

    def fn(x, starts):
        read = lax.GatherDimensionNumbers(window, dropped, indexed)
        write = lax.ScatterDimensionNumbers(window, dropped, indexed)
        found = lax.gather(x, starts, read, sizes, mode="promise_in_bounds")
        return found, lax.scatter_add(x, starts, found, write, mode="promise_in_bounds")

    outer = d.pick([(), (), (2,)])  # `vmap` adds batching dimensions.
    args = [d.small(outer + shape), d.rng.integers(-1, 4, (*outer, *batch, count), np.int32)]
    return jax.vmap(fn) if outer else fn, args


for number in range(2, 4):
    CASES[f"random_indexing_{number}"] = CASES["random_indexing"]


@case
def empty(d):
    def fn(x, e):
        return lax.concatenate([x, e], 0), e.sum(0), lax.pad(e, x[0, 0], [(1, 1, 0), (0, 0, 0)])

    return fn, [d.any((2, 3)), d.any((0, 3))]


class Program(NamedTuple):
    name: str
    fn: Any
    args: list
    specs: list


def _symbolic(args):
    """Gives each size above 1 a dimension variable, so that equal sizes stay equal."""
    return [
        jax.ShapeDtypeStruct(
            jax.export.symbolic_shape(
                ",".join(f"n{n} + {n - 1}" if n > 1 else str(n) for n in x.shape), scope=_SCOPE
            ),
            x.dtype,
        )
        for x in args
    ]


_SCOPE = jax.export.SymbolicScope()


def _program(seed, name, make, dtype, is_dynamic):
    """The case as a program, or None if JAX has none."""
    try:
        fn, args = make(Draw(seed, name, dtype))
        args = list(map(np.asarray, args))
        jax.export.export(jax.jit(fn))(*args)
    except NO_SUCH_PROGRAM:
        return None
    if not is_dynamic:
        return Program(name, fn, args, args)
    if not args:
        return None
    try:
        jax.export.export(jax.jit(fn))(*_symbolic(args))
    except (*NO_SUCH_PROGRAM, AssertionError, jax.errors.InconclusiveDimensionOperation):
        # It has fixed sizes, so it gets a dynamic batch.
        fn, args = jax.vmap(fn), [np.stack([x, x]) for x in args]
        batch = _symbolic([np.empty(2)])[0].shape
        specs = [jax.ShapeDtypeStruct(batch + x.shape[1:], x.dtype) for x in args]
        try:
            jax.export.export(jax.jit(fn))(*specs)
        except NotImplementedError:  # A dynamic batch of kernels is a dynamic group count.
            return None
        return Program(name, fn, args, specs)
    return Program(name, fn, args, _symbolic(args))


def agrees(got, want, name):
    """Where two results of the case `name` are equal, or differ only by rounding."""
    row = element_info(want.dtype)
    if row.kind in "biu":
        return got == want
    info = ml_dtypes.finfo(want.dtype)
    got, want = (x.astype(np.complex128 if row.kind == "c" else np.float64) for x in (got, want))
    # XLA's own functions are a few units in the last place from the truth.
    is_tight = row.kind == "f" and name in FUNCTIONS
    slack = float(info.eps) * (1 if row.bits <= 16 else 4 if is_tight else 64)
    if name == "logistic":  # It is three ops, between which XLA does not round.
        slack *= 2
    if name == "pow" and row.bits == 64 and row.kind == "f":  # IREE's is `exp(y * log(x))`.
        slack *= 256
    close = np.isclose(got, want, slack, float(info.smallest_normal), equal_nan=True)
    if row.kind == "c":  # Which parts of an overflow are NaN is left open.
        return close | ~np.isfinite(want) & ~np.isfinite(got)
    return close & ((want != 0) | (got != 0) | (np.signbit(got) == np.signbit(want)))


def _difference(program, got, want, agrees):
    for number, (x, y) in enumerate(zip(got, want, strict=True)):
        if (x.shape, x.dtype) != (y.shape, y.dtype):
            yield f"result {number} is {x.dtype}{x.shape}, JAX has {y.dtype}{y.shape}"
        elif (wrong := ~agrees(x, y, program.name)).any():
            some = np.flatnonzero(wrong)[:: max(1, wrong.sum() // 4)][:5]
            inputs = [a.ravel()[some] for a in program.args if a.shape == x.shape]
            yield (
                f"{wrong.sum()} of {x.size} in result {number} ({x.dtype}) on {inputs}: "
                f"got {x.ravel()[some]}, JAX has {y.ravel()[some]}"
            )


def _run_together(engine, agrees, programs):
    """Yields the name of each program that differs or is refused, with what happened."""

    def packed(args):
        return [
            jax.tree.leaves(jax.named_scope(f"case_{p.name}_")(p.fn)(*own))
            for p, own in zip(programs, args, strict=True)
        ]

    args, jitted = [p.args for p in programs], jax.jit(packed, keep_unused=True)
    try:
        export = jax.export.export(jitted)([p.specs for p in programs])
        got = iter(engine(export, jax.tree.leaves(args)))
    except ValueError as error:
        if len(programs) == 1:
            yield programs[0].name, f"refused: {str(error).splitlines()[0]}"
            return
        places = " ".join(str(d.location) for d in getattr(error, "diagnostics", ()))
        named = [p for p in programs if f"case_{p.name}_/" in places][:1]
        first = named or programs[: len(programs) // 2]
        yield from _run_together(engine, agrees, first)
        yield from _run_together(
            engine, agrees, [p for p in programs if not any(p is q for q in first)]
        )
        return
    for program, want in zip(programs, jitted(args), strict=True):
        results = [next(got) for _ in want]
        for found in _difference(program, results, list(map(np.asarray, want)), agrees):
            yield program.name, found


def differences(engine, seed, dtype, names=CASES, *, is_dynamic=False, cases=CASES, agrees=agrees):
    """Yields the name of each case that differs or is refused, with what happened."""
    with jax.enable_x64(True), warnings.catch_warnings(action="ignore"):
        programs = list(
            filter(None, (_program(seed, n, cases[n], dtype, is_dynamic) for n in names))
        )
        for start in range(0, len(programs), CASES_PER_MODULE):
            yield from _run_together(engine, agrees, programs[start : start + CASES_PER_MODULE])
    jax.clear_caches()
