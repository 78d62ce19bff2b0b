"""Times each job beside its peer, and beside itself at ten times the size. Needs the `jax` extra.

Run it as `python benchmarks/run.py`; a word after that keeps only the rows that contain it.
"""

import functools
import gc
import io
import statistics
import subprocess
import sys
import time
import tracemalloc

import ml_dtypes
import numpy as np
from jax._src.interpreters.mlir import custom_call as jax_custom_call
from jax.extend.mlir import passmanager, refine_polymorphic_shapes

import stablehlo_ext as sx
from stablehlo_ext import ir
from stablehlo_ext.formats.nesting import nesting_depth

ROUNDS = 11
BUFFERS = {
    "operand_layouts": [[0, 1], [1, 0]],
    "result_layouts": [[1, 0], [0, 1]],
    "operand_output_aliases": {1: 0},
    "backend_config": b"opaque",
}


def emit(builder, count=5000, **options):
    types = [ir.Type.parse("tensor<2x3xf32>"), ir.Type.parse("tensor<3x4xi64>")]
    results = types[::-1]

    def body(*operands):
        for _ in range(count):
            builder("kernel", result_types=results, operands=operands, **options)

    with sx.module():
        sx.function("main", types)(body)


def bare_create():
    """The floor for any builder: one call into the bindings, with attributes that are ready."""
    texts = {"call_target_name": '"kernel"', "backend_config": '""', "api_version": "2 : i32"}
    attributes = {name: ir.Attribute.parse(text) for name, text in texts.items()}
    return lambda _, result_types, operands: ir.Operation.create(
        "stablehlo.custom_call", result_types, operands, attributes
    )


def additions_text(count, top_k_every, rows="4"):
    """A chain of additions, among which are top-k ops that each have a type of their own."""
    chain = f"tensor<{rows}x16xf32>"
    body = ["%k = stablehlo.constant dense<3> : tensor<i32>"]
    for i in range(count):
        body.append(f"%sum{i + 1} = stablehlo.add %sum{i}, %sum0 : {chain}")
        if i % top_k_every == 0:
            scores = f"tensor<4x{16 + i}xf32>"
            body.append(f"%scores{i} = stablehlo.iota dim = 1 : {scores}")
            body.append(
                f"%top{i}:2 = stablehlo.custom_call @stablehlo.dynamic_top_k(%scores{i}, %k)"
                f" : ({scores}, tensor<i32>) -> (tensor<4x?xf32>, tensor<4x?xi32>)"
            )
    body.append(f"return %sum{count} : {chain}")
    return "\n".join([f"func.func @main(%sum0: {chain}) -> {chain} {{", *body, "}"])


def additions(*args):
    return sx.parse(additions_text(*args))


def windows(count):
    """A module with `count` pseudo-ops, each with a callee of its own."""

    def body(x, zero):
        for _ in range(count):
            sx.dynamic_reduce_window([x], [zero], sx.stablehlo.add, window_dimensions=[2])

    with sx.module() as module:
        sx.function("main", [np.zeros(8), np.zeros(())])(body)
    return module


def bytecode(module):
    module.operation.write_bytecode(file := io.BytesIO())
    return file.getvalue()


def refine(module):
    return refine_polymorphic_shapes(bytecode(module), enable_shardy=True)


def upstream_chain(module):
    def run(passes, data):
        parsed = ir.Module.parse(data)
        passmanager.PassManager.parse(f"builtin.module({passes})").run(parsed.operation)
        return parsed

    wrapped = run("stablehlo-refine-arguments{types='tensor<4x16xf32>'}", bytecode(module))
    run("func.func(chlo-legalize-to-stablehlo)", refine(wrapped))


def python(code):
    return lambda: subprocess.run([sys.executable, "-c", code], check=True)


def rows():
    """Each row's name, and a function that sets up and returns the two jobs to compare."""
    job, lazy = functools.partial, functools.cache
    large, small = lazy(job(additions, 100_000, 100)), lazy(job(additions, 10_000, 100))
    dense_ops = lazy(job(additions, 5000, 1))
    weights = lazy(lambda: np.random.default_rng(0).random(2**23, np.float32))
    bf16 = lazy(lambda: sx.dense(weights().astype(ml_dtypes.bfloat16)))
    bindings = "import ml_dtypes, jaxlib.mlir.dialects.func, jaxlib.mlir.dialects.stablehlo"

    def specialize(count):
        return job(sx.specialize, additions(count, 100, "?"), "f32[4,16]")

    def nesting(text):
        return job(nesting_depth, text), job(ir.Module.parse, text)

    def constant_text():
        digits = np.random.default_rng(0).bytes(50_000_000).hex()
        return f'stablehlo.constant dense<"0x{digits}"> : tensor<50000000xi8>'.encode()

    return {
        "custom_call, plain / JAX's builder": lambda: (
            job(emit, sx.custom_call),
            job(emit, jax_custom_call),
        ),
        "bare Operation.create / JAX's builder": lambda: (
            job(emit, bare_create()),
            job(emit, jax_custom_call),
        ),
        "custom_call, layouts and an alias / JAX's builder": lambda: (
            job(emit, sx.custom_call, **BUFFERS),
            job(emit, jax_custom_call, **BUFFERS),
        ),
        "verify, 100,000 ops / MLIR's verifier": lambda: (
            job(sx.verify, large()),
            large().operation.verify,
        ),
        "verify, 5,000 pseudo-ops / XLA's refiner": lambda: (
            job(sx.verify, dense_ops()),
            job(refine, dense_ops()),
        ),
        "specialize, 10,000 ops / the bare upstream chain": lambda: (
            specialize(10_000),
            job(upstream_chain, additions(10_000, 100, "?")),
        ),
        "dense, 32 MB / the raw binding": lambda: (
            job(sx.dense, weights()),
            job(ir.DenseElementsAttr.get, weights()),
        ),
        "to_numpy, 16 MB of bf16 / printing it": lambda: (
            job(sx.to_numpy, bf16()),
            job(str, bf16()),
        ),
        "import / the bindings' import": lambda: (python("import stablehlo_ext"), python(bindings)),
        "nesting check, 100,000 ops / parsing them": lambda: nesting(
            additions_text(100_000, 100).encode()
        ),
        "nesting check, a 100 MB constant / parsing it": lambda: nesting(constant_text()),
        "10x: custom_call": lambda: (job(emit, sx.custom_call, 50_000), job(emit, sx.custom_call)),
        "10x: verify": lambda: (job(sx.verify, large()), job(sx.verify, small())),
        "10x: verify, 3,000 callees": lambda: (
            job(sx.verify, windows(3000)),
            job(sx.verify, windows(300)),
        ),
        "10x: builders, 3,000 callees": lambda: (job(windows, 3000), job(windows, 300)),
        "10x: specialize": lambda: (specialize(50_000), specialize(5000)),
    }


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def peak_bytes(work):
    gc.collect()
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main(wanted=""):
    print(f"{'':52}{'ours':>10}{'peer':>10}{'ratio':>7}")
    for name, set_up in rows().items():
        if wanted in name:
            jobs = set_up()
            # The two take turns, so that a busy machine slows both. The first round warms up.
            times = [[seconds(work) for work in jobs] for _ in range(1 + ROUNDS)][1:]
            ours, peer = (1000 * statistics.median(side) for side in zip(*times, strict=True))
            ratio = statistics.median(a / b for a, b in times)
            line = f"{name:52}{ours:7.1f} ms{peer:7.1f} ms{ratio:7.2f}"
            if name.startswith("10x"):
                line += f"   Python's peak memory: {peak_bytes(jobs[0]) / peak_bytes(jobs[1]):.1f}x"
            print(line, flush=True)


if __name__ == "__main__":
    with sx.make_ir_context(), ir.Location.unknown():
        main(*sys.argv[1:2])
