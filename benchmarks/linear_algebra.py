"""Times each decomposition, compiled by XLA, beside LAPACK. Needs the `jax` extra."""

import statistics
import time

import jax
import numpy as np
from jax import lax
from jaxlib import xla_client

import stablehlo_ext as sx
from stablehlo_ext.core.bytecode import to_bytecode

JOBS = {
    "Cholesky": lax.linalg.cholesky,
    "LU": lax.linalg.lu,
    "QR": lax.linalg.qr,
    "eigh": lax.linalg.eigh,
    "SVD": lax.linalg.svd,
}
SHAPES = [(1000, 8, 8), (256, 256)]
ROUNDS = 9


def compiled(module, a):
    [device] = jax.devices("cpu")
    program = device.client.compile_and_load(
        to_bytecode(module.operation), xla_client.DeviceList((device,)), xla_client.CompileOptions()
    )
    return lambda: jax.block_until_ready(program.execute([a]))


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main():
    print(f"{'':10}{'shape':16}{'ours, ms':>10}{'LAPACK, ms':>12}{'ratio':>8}")
    for shape in SHAPES:
        x = np.random.default_rng(0).normal(size=shape).astype(np.float32)
        for name, job in JOBS.items():
            is_symmetric = name in ("Cholesky", "eigh")
            a = jax.device_put(
                x @ x.mT + np.eye(shape[-1], dtype=np.float32) if is_symmetric else x
            )
            module = sx.specialize(sx.parse(jax.export.export(jax.jit(job))(a)), [a])
            runs = compiled(sx.decompose(module), a), compiled(module, a)
            pairs = [list(map(seconds, runs)) for _ in range(1 + ROUNDS)][1:]
            ours, peer = (1000 * statistics.median(times) for times in zip(*pairs, strict=True))
            print(f"{name:10}{shape!s:16}{ours:10.2f}{peer:12.2f}{ours / peer:8.1f}", flush=True)


if __name__ == "__main__":
    main()
