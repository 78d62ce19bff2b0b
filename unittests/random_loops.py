"""Random JAX programs that consist of loops and conditionals.

All numbers are small integers, so every engine must give exactly the same results.
`python unittests/random_loops.py ENGINE static|dynamic FIRST LAST` prints the seeds that differ.
"""

import random
import sys

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

import stablehlo_ext as sx

# What a loop's body, or a branch, returns for one part of the state.
UPDATES = "computed computed computed kept constant captured repeated swapped overwritten".split()
FORMS = "sum number barrier sum update update update scatter sort".split()
LOOPS = "while while while_on_state counted counted_to_argument scan scan_over_rows".split()


def arguments(size):
    """One value of each kind of state. The vectors have `size` elements."""
    positions = np.arange(size)
    return [
        np.int32(3),
        np.float32(2),
        np.bool_(True),
        np.uint32([5, 2**31 + 1]),
        (positions * 3 % 7).astype(np.float32),
        (positions * 5 % 4).astype(np.int32),
    ]


def program(seed):
    """Returns a function of `arguments`. Its loops and conditionals nest up to three deep."""

    def function(*values):
        scope = Scope(seed, values, depth=1 + seed % 2)
        scope.values += [scope.computed(x + 1) for x in scope.random.sample(values[3:], 2)]
        results = scope.loop()
        if scope.random.random() < 0.5:
            results = scope.control_flow() + results
        results += scope.random.sample(scope.values[len(values) :], 2)
        return [scope.computed(x) if scope.random.random() < 0.4 else x for x in results]

    return function


class Scope:
    """The values that one region can use. Each choice follows from `seed`."""

    def __init__(self, seed, values, depth):
        self.random, self.values, self.depth = random.Random(seed), list(values), depth

    def region(self, build):
        """Returns a function of the state that calls `build(inner scope, state)`."""
        seed, outer = self.random.random(), list(self.values)
        return lambda state: build(Scope(seed, outer, self.depth - 1), list(state))

    def like(self, x, candidates=None):
        """Any value with the type of `x`, or else `x`."""
        candidates = self.values if candidates is None else candidates
        alike = [y for y in candidates if (y.shape, y.dtype) == (x.shape, x.dtype)]
        return self.random.choice(alike) if alike else x

    def constant(self, x):
        return jnp.full(x.shape, self.random.randrange(3), x.dtype)

    def number(self):
        """An i32 scalar from 0 to 3, which depends on one of the latest values."""
        x = self.random.choice(self.values[-6:])
        return (x.astype(np.int32) & 7).sum() & 3

    def computed(self, x):
        if x.dtype == bool:
            return x ^ (self.number() > 1)
        y = self.like(x)
        match self.random.choice(FORMS if x.ndim else FORMS[:3]):
            case "number":
                y = self.number().astype(x.dtype)
            case "barrier":
                return lax.optimization_barrier(x)
            case "update":
                return lax.dynamic_update_index_in_dim(x, y[0] + 1, self.number(), 0)
            case "scatter":
                return x.at[jnp.stack([self.number() & 1])].add(1, mode="promise_in_bounds")
            case "sort":
                return jnp.sort(x)
        total = x + y + 1
        return jnp.where(total > 20, total - 19, total)

    def first_state(self):
        state = []
        for _ in range(self.random.randint(1, 4)):
            vectors = [x for x in self.values if x.ndim]
            x = self.random.choice(self.random.choice([state or vectors, vectors, self.values]))
            state.append(
                self.random.choice([self.like, self.like, self.constant, self.computed])(x)
            )
        return state

    def next_state(self, state):
        outer, updated = list(self.values), []
        self.values += state
        inner = self.control_flow() if self.depth and self.random.random() < 0.6 else []
        for x in state:
            match self.random.choice(UPDATES):
                case "computed":
                    x = self.computed(self.like(x, inner))
                case "constant":
                    x = self.constant(x)
                case "captured":
                    x = self.like(x, outer)
                case "repeated":
                    x = self.like(x, updated)
                case "swapped":
                    x = self.like(x, [y for y in state if y is not x])
                case "overwritten":
                    x = self.like(x, inner) if inner else self.computed(self.like(x, outer))
            updated.append(x)
        return updated

    def some_of(self, results):
        """Leaves some results unused."""
        used = self.random.sample(results, self.random.randint(1, len(results)))
        self.values += used
        return used

    def control_flow(self):
        return self.random.choice([self.loop, self.conditional])()

    def conditional(self):
        branches = [self.region(Scope.next_state) for _ in range(self.random.randint(2, 3))]
        return self.some_of(lax.switch(self.number() - 1, branches, self.first_state()))

    def loop(self):
        state, step = self.first_state(), self.region(Scope.next_state)
        trips, zero = self.random.choice([0, 1, 2, 3, 3, 5]), np.int32(0)
        match kind := self.random.choice(LOOPS):
            case "while":
                limit = self.number()
                count, state = lax.while_loop(
                    lambda s: s[0] <= limit, lambda s: (s[0] + 1, step(s[1])), (zero, state)
                )
                state = [*state, count]
            case "while_on_state":  # Only the condition reads the flag.

                def turn(s):
                    state = step(s[2])
                    return (s[1] < trips) & jnp.any(state[0] != 7), s[1] + 1, state

                _, _, state = lax.while_loop(lambda s: s[0], turn, (True, zero, state))
            case "counted" | "counted_to_argument":
                stop = trips if kind == "counted" else self.number()
                state = lax.fori_loop(0, stop, lambda _, s: step(s), state)
            case "scan":
                state, stacked = lax.scan(lambda s, _: (step(s), s[0]), state, length=trips + 1)
                state = [*state, stacked[trips // 2]]
            case "scan_over_rows":
                rows = self.random.choice([x for x in self.values if x.ndim])
                state, stacked = lax.scan(
                    lambda s, row: (step(s), row + s[0].sum().astype(row.dtype) % 3),
                    state,
                    rows,
                    reverse=trips > 2,
                )
                state = [*state, stacked]
        return self.some_of(state)


def exported(seed, *, is_dynamic=False):
    shapes = ["", "", "", "2", *["n" if is_dynamic else "5"] * 2]
    specs = jax.export.symbolic_args_specs(arguments(5), shapes)
    return jax.export.export(jax.jit(program(seed)))(*specs)


def difference(seed, engine, *, is_dynamic=False):
    """How the engine's results differ from XLA's, or None."""
    try:
        run = sx.compile(exported(seed, is_dynamic=is_dynamic), engine=engine, dynamic=is_dynamic)
        for args in map(arguments, [5, 3] if is_dynamic else [5]):
            for got, wanted in zip(run(*args), jax.jit(program(seed))(*args), strict=True):
                np.testing.assert_array_equal(got, wanted, strict=True)
    except (AssertionError, ValueError) as error:
        return " ".join(str(error).split())[:300]
    return None


def main(engine, sizes, first, last):
    seeds = range(int(first), int(last) + 1)
    count = 0
    for seed in seeds:
        if found := difference(seed, engine, is_dynamic=sizes == "dynamic"):
            print(f"{seed}: {found}", flush=True)
            count += 1
    print(f"{count} of {len(seeds)} differ")
    return bool(count)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
