"""Times each decomposition, compiled by XLA, beside LAPACK. Needs the `jax` extra.

Arguments, such as `eigh SVD`, choose among the decompositions.
"""

import sys
import time

import jax
import numpy as np
from jax import lax
from jaxlib import xla_client

import stablehlo_ext as sx
from stablehlo_ext.core.bytecode import to_bytecode

FUNCTIONS = {
    "Cholesky": lax.linalg.cholesky,
    "LU": lax.linalg.lu,
    "QR": lax.linalg.qr,
    "eigh": lax.linalg.eigh,
    "SVD": lax.linalg.svd,
}
SMALL, MEDIUM, LARGE = (1000, 8, 8), (100, 32, 32), (256, 256)
JOBS = [
    *[(name, shape, "float32", "random") for shape in (SMALL, LARGE) for name in FUNCTIONS],
    *[(name, MEDIUM, "float32", "random") for name in ("eigh", "SVD")],
    *[("eigh", LARGE, dtype, "random") for dtype in ("float64", "complex64", "complex128")],
    *[
        (name, LARGE, "float32", kind)
        for name in ("eigh", "SVD")
        for kind in ("low rank", "graded")
    ],
]
ROUNDS = 9


def compiled(module, a):
    [device] = jax.devices("cpu")
    program = device.client.compile_and_load(
        to_bytecode(module.operation), xla_client.DeviceList((device,)), xla_client.CompileOptions()
    )
    return lambda: jax.block_until_ready(program.execute([a]))


def operand(name, shape, dtype, kind):
    real, imag = np.random.default_rng(0).normal(size=(2, *shape))
    x, n = real + 1j * imag if "complex" in dtype else real, shape[-1]
    if kind == "low rank":
        x = x[:, : n // 4] @ x[: n // 4]
    if name in ("Cholesky", "eigh"):
        x = x @ x.conj().mT + np.eye(n) * (kind != "low rank")
    if kind == "graded":  # So steeply that eigh and the SVD need all of their Jacobi sweeps.
        x = x * np.outer(*[np.logspace(0, -7, n)] * 2)
    return jax.device_put(x.astype(dtype))


def seconds(work):
    """Returns the wall time, and the CPU time of all threads."""
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - wall, time.process_time() - cpu


def main():
    jax.config.update("jax_enable_x64", True)
    print(f"{'':48}{'ours, ms':>10}{'LAPACK, ms':>12}{'ratio':>8}{'CPU ratio':>11}")
    for name, shape, dtype, kind in JOBS:
        if name not in (sys.argv[1:] or FUNCTIONS):
            continue
        a = operand(name, shape, dtype, kind)
        module = sx.specialize(sx.parse(jax.export.export(jax.jit(FUNCTIONS[name]))(a)), [a])
        runs = compiled(sx.decompose(module), a), compiled(module, a)
        pairs = [list(map(seconds, runs)) for _ in range(1 + ROUNDS)][1:]
        (ours, our_cpu), (peer, peer_cpu) = 1000 * np.median(pairs, 0)
        times = f"{ours:10.2f}{peer:12.2f}{ours / peer:8.1f}{our_cpu / peer_cpu:11.1f}"
        print(f"{name:10}{shape!s:16}{dtype:12}{kind:10}{times}", flush=True)


if __name__ == "__main__":
    main()
