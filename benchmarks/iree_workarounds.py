"""Times what the workarounds for IREE cost at run time. Needs the `examples` extra.

Each program is compiled twice with the same flags: after `decompose(..., consumer="iree")`, and
as JAX exported it. The figure is the median, over alternating runs, of the first's time divided by
the second's.
"""

import runpy
import statistics
import timeit
from pathlib import Path

import iree.compiler
import iree.runtime
import jax
import jax.numpy as jnp
import numpy as np

import stablehlo_ext as sx

ROUNDS = 15
RANDOM = np.random.default_rng(0)


def recurrence(rows):
    def step(state, row):
        state = jnp.tanh(state * 0.9 + row)
        return state, state

    return jax.lax.scan(step, jnp.zeros_like(rows[0]), rows)[1]


def programs():
    example = Path(__file__).parent.parent / "examples" / "sentence_encoder.py"
    encoder = runpy.run_path(str(example))["Encoder"]()
    numbers = RANDOM.uniform(0.5, 20, (512, 1024)).astype(np.float32)
    yield "all-MiniLM-L6-v2, 128 tokens", encoder.embed, RANDOM.integers(1, 9999, (1, 128), "i4")
    yield "a scan of 512 steps", recurrence, numbers
    yield "sin", jnp.sin, numbers
    yield "cos", jnp.cos, numbers
    yield "power", lambda x: x ** (1 / x), numbers


def loaded(module, argument):
    binary = iree.compiler.compile_str(
        str(module),
        input_type="stablehlo",
        target_backends=["llvm-cpu"],
        extra_args=list(sx.CONSUMERS["iree"].flags),
    )
    main = iree.runtime.load_vm_flatbuffer(binary, driver="local-task").main
    return lambda: np.array(main(argument).to_host())


if __name__ == "__main__":
    for name, function, argument in programs():
        module = sx.parse(jax.export.export(jax.jit(function))(argument))
        runs = [loaded(m, argument) for m in (sx.decompose(module, consumer="iree"), module)]
        np.testing.assert_allclose(*(run() for run in runs), atol=1e-2)
        times = [[timeit.timeit(run, number=3) for run in runs] for _ in range(ROUNDS)]
        print(f"{name:32}{statistics.median(a / b for a, b in times):6.2f}", flush=True)
