"""The cases of differential_packed.py, and those that LiteRT's own faults call for, on LiteRT.

`python unittests/differential_litert.py SEED all|DTYPE,... [CASE ...]` prints what differs.
"""

import functools
import sys

import differential_packed
import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
from differential_packed import edge_values
from jax import lax

import stablehlo_ext as sx
from stablehlo_ext.types.dtypes import element_info

CASES = dict(differential_packed.CASES)
# The edge values of the 64-bit floats lie outside the range of f32, in which they are computed.
DTYPES = {n: d for n, d in differential_packed.DTYPES.items() if n not in ("float64", "complex128")}
NATIVE = ("bool", "int32", "float32")


def case(count=1, dtypes=NATIVE):
    """Adds `count` draws of a case, for `dtypes`. The other dtypes are emulated in these."""

    def add(make):
        def checked(d):
            if d.dtype.name not in dtypes:
                raise TypeError("the case is for other dtypes")
            return make(d)

        CASES.update({f"{make.__name__}_{i}": checked for i in range(count)})

    return add


def on_floats(count=1):
    return case(count, ["float32"])


def with_constant(d, fn, args):
    """Makes the last argument a constant by chance, since the converter then takes other paths."""
    return (fn, args) if d.int(0, 1) else (lambda *rest: fn(*rest, args[-1]), args[:-1])


@on_floats(12)
def any_product(d):
    batch, inner, left, right = ([(kind, i) for i in range(d.int(0, 2))] for kind in "bilr")
    sides = [batch + inner + own for own in (left, right)]
    sides = [[side[i] for i in d.rng.permutation(len(side))] for side in sides]
    sizes = {label: d.int(1, 3) for label in batch + inner + left + right}
    numbers = [[[side.index(label) for label in kind] for side in sides] for kind in (inner, batch)]
    args = [d.small([sizes[label] for label in side]) for side in sides]
    return with_constant(d, lambda a, b: lax.dot_general(a, b, numbers), args)


@on_floats(16)
def any_convolution(d):
    spatial, groups = "HWD"[: d.pick([0, 1, 2, 2, 2, 3])], d.pick([(1, 1), (2, 1), (4, 1), (1, 2)])
    strides, spread, dilation = ([d.pick([1, 1, 2]) for _ in spatial] for _ in range(3))
    edges, channels = [(d.int(-1, 2), d.int(0, 2)) for _ in spatial], d.int(1, 2)
    layout = ["".join(d.rng.permutation(list(kind + spatial))) for kind in ("NC", "OI", "NC")]
    sizes = {"N": 2, "C": channels * groups[0], "I": channels, "O": max(groups) * d.int(1, 2)}
    x = d.small([sizes.get(letter) or d.int(6, 7) for letter in layout[0]])
    kernel = d.small([sizes.get(letter) or d.int(1, 3) for letter in layout[1]])
    x.flat[0] = d.pick([1, np.inf, np.nan]) if max([1, *spread, *dilation]) == 1 else 1
    settings = strides, edges, spread, dilation, tuple(layout), *groups
    return with_constant(d, lambda x, w: lax.conv_general_dilated(x, w, *settings), [x, kernel])


@on_floats(6)
def max_pool(d):
    axes = d.pick([(1, 2), (2, 3)])
    window = [d.int(1, 3) if i in axes else 1 for i in range(4)]
    strides, edges = [d.int(1, n) for n in window], [(d.int(0, n - 1), n // 2) for n in window]
    x = np.where(d.rng.random((2, 5, 5, 5)) < 0.5, -np.inf, d.any((2, 5, 5, 5))).astype(d.dtype)
    return lambda x: lax.reduce_window(x, -np.inf, lax.max, window, strides, edges), [x]


@case(3)
def high_rank(d):
    rank = d.pick([5, 6, 7, 9])
    shape = [3, *[d.pick([1, 2, 2]) for _ in range(rank - 1)]]
    order, part = d.rng.permutation(rank).tolist(), [d.int(1, n) for n in shape]

    def fn(x, y, i):
        moved = (
            x.transpose(order),
            lax.rev(x, order[:3]),
            lax.slice(x, [1] + [0] * (rank - 1), shape, [2] * rank),
            jnp.concatenate([x, x], order[0]),
            jnp.pad(x, [(1, 0)] * rank),
            lax.dynamic_slice(x, [i] * rank, part),
            lax.dynamic_update_slice(x, y, [i] * rank),
            lax.broadcasted_iota(np.int32, shape, order[1]),
            x.max(order[:2]),
        )
        z = y[tuple(slice(None) if m == n else slice(1) for m, n in zip(part, shape, strict=True))]
        return moved, x + z, x == z, jnp.maximum(x, z), x ** abs(z), jnp.where(x > z, x, z)

    return fn, [d.small(shape), d.small(part), np.int32(1)]


@case(3)
def sorting(d):
    axis = d.int(0, 2)

    def fn(x, y):
        by_two = lax.sort((y, x), axis, is_stable=True, num_keys=2)
        return jnp.sort(x, axis), jnp.argsort(x, axis, descending=True), by_two, lax.top_k(x, 2)

    return fn, [d.any((3, 4, 5)), d.small((3, 4, 5), most=1)]


@case(12)
def nested_control_flow(d):
    """Loops and branches that swap, repeat, ignore and capture values, and return constants."""

    def region(depth):
        order, kind = [d.int(0, 5) for _ in range(3)], d.int(0, 3 if depth else 0)
        inner = [region(depth - 1) for _ in range(3 if kind else 0)]
        constant = d.any((4,))

        def run(i, outer, state):
            branches = [functools.partial(f, i + 1, state[0]) for f in inner]
            if kind == 1:
                state = lax.fori_loop(0, i % 4, lambda _, s: branches[0](s), state)
            elif kind == 2:
                state = lax.cond(i % 2 == 0, *branches[:2], state)
            elif kind == 3:
                state = lax.switch(i % 3, branches, state)
            shifted = lax.dynamic_slice(jnp.concatenate([state[1], outer]), [i % 4], [4])
            values = [*state, outer, jnp.asarray(constant), shifted + state[2]]
            return tuple(values[k] for k in order)

        return run

    body = region(2)

    def fn(i, *state):
        return lax.fori_loop(0, 3, lambda k, s: body(i + k.astype(np.int32), state[0], s), state)

    return fn, [np.int32(d.int(0, 9)), *[d.any((4,)) for _ in range(3)]]


@case()
def empty_state(d):
    def fn(x, e):
        return lax.scan(lambda s, row: ((s[1], s[0]), (row, s[0])), (e, e + e), x)

    return fn, [d.any((2, 3)), d.any((0, 3))]


@on_floats()
def with_constants(d):
    """The converter and the delegate fold and fuse these."""

    def fn(x):
        powers = [x**c for c in (-1.0, -0.5, 0.0, 0.5, 1.0, 2.0, 3.0)]
        bounds = [f(x, c) for f in (jnp.maximum, jnp.minimum) for c in (-1.0, 0.0, 6.0)]
        relus = jax.nn.relu(x + x), jax.nn.relu6(x), jnp.clip(x, -1, 1), jax.nn.leaky_relu(x)
        return (
            powers,
            bounds,
            relus,
            x * 0,
            (x - x) + 1,
            x * jnp.isfinite(x / 2).astype(x.dtype).min(),
        )

    return fn, [edge_values(d.dtype)]


@on_floats()
def activations(d):
    def fn(x):
        norm = x * lax.rsqrt(jnp.square(x).sum(1, keepdims=True))
        return jax.nn.softmax(x), jax.nn.logsumexp(x, 1), jax.nn.silu(x), lax.erf(x), norm

    return fn, [np.concatenate([d.any((20, 3)), d.any((3, 3)) * np.float32(1e-9)])]


@on_floats()
def edges_in_a_loop(d):
    """The runtime's own kernels make infinities finite, so its delegate must run loops too."""

    def step(total, pair):
        a, b = pair
        return total + a, (a + b, a - b, a * b, a / b, jnp.exp(a), jax.nn.relu(a))

    x = d.any((2, 9, 8))
    return lambda x: (
        lax.scan(step, x[0, 0], tuple(x)),
        lax.scan(step, x[0, 0, 0], tuple(x[..., 0])),
    ), [x]


def agrees(got, want, name):
    """Allows what docs/litert.md lists as open: some units in the last place, and a zero's sign."""
    if want.dtype in (np.float64, np.complex128):  # These are computed in f32.
        got, want = (
            x.astype(np.complex64 if x.dtype.kind == "c" else np.float32) for x in (got, want)
        )
    row = element_info(want.dtype)
    if row.kind in "biu":
        return got == want
    info = ml_dtypes.finfo(want.dtype)
    got, want = (x.astype(np.complex128 if row.kind == "c" else np.float64) for x in (got, want))
    slack = float(info.eps) * (1 if row.bits <= 16 else 64)
    close = np.isclose(got, want, slack, float(info.smallest_normal), equal_nan=True)
    return close | ~np.isfinite(want) & ~np.isfinite(got) if row.kind == "c" else close


def differences(seed, dtype, names=CASES):
    """Yields the name of each case that differs or is refused, with what happened."""

    def run(export, args):
        return sx.evaluate(export, *args, engine="litert")

    if element_info(DTYPES[dtype]).bits < 32:  # JAX cannot export a narrow complex number.
        names = [name for name in names if name not in ("complex", "conj")]
    return differential_packed.differences(
        run, seed, DTYPES[dtype], names, cases=CASES, agrees=agrees
    )


def main(seed, dtypes, *prefixes):
    names, count = [name for name in CASES if name.startswith(prefixes or "")], 0
    for dtype in DTYPES if dtypes == "all" else dtypes.split(","):
        for name, what in differences(int(seed), dtype, names):
            print(f"{dtype} {name}: {' '.join(what.split())[:500]}", flush=True)
            count += 1
    return bool(count)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
