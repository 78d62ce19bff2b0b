"""all-MiniLM-L6-v2, beside XLA's own chain and `jax.jit`. Needs the `examples` extra.

Run it as `python benchmarks/real_model.py`.
"""

import contextlib
import runpy
import statistics
import sys
import tempfile
import time
import timeit
from pathlib import Path

import jax
import numpy as np
import psutil

import stablehlo_ext as sx

ROUNDS = 7
SHAPE = (1, 16)
TYPE = "tensor<1x16xi32>"
IMPORTS = "import ml_dtypes; from jaxlib.mlir.dialects import stablehlo"
OURS = f"import stablehlo_ext as sx; static = sx.specialize(sx.load('in.bc'), '{TYPE}')"
XLAS = f"""{IMPORTS}
from io import BytesIO
from pathlib import Path
from jaxlib._jax import mlir as xla
from jaxlib.mlir._mlir_libs._jax_mlir_ext import register_dialects
from jaxlib.mlir.dialects import chlo, sdy
from jaxlib.mlir.ir import Context, DialectRegistry, Module
from jaxlib.mlir.passmanager import PassManager
register_dialects(known := DialectRegistry())
with Context() as context:
    context.append_dialect_registry(known)
    [dialect.register_dialect(context) for dialect in (stablehlo, chlo, sdy)]
    stablehlo.register_stablehlo_passes()
    export = stablehlo.deserialize_portable_artifact(context, Path('in.bc').read_bytes())
    PassManager.parse('any(stablehlo-refine-arguments{{types={TYPE}}})').run(export.operation)
    export.operation.write_bytecode(saved := BytesIO())
    refined = xla.refine_polymorphic_shapes(saved.getvalue(), True, True, True)
    del saved
    static = Module.parse(refined)
    del refined
"""
FLAGS = ["in.bc", f"--specialize={TYPE}", "--emit-bytecode", "-o", "out.bc"]
XLAS_SAVED = XLAS + "static.operation.write_bytecode(open('out.bc', 'wb'))"
JOBS = {
    "load and specialize": (OURS, XLAS),
    "the same, and save": (OURS + "; sx.save(static, 'out.bc')", XLAS_SAVED),
    "the opt tool, file to file": (
        f"from stablehlo_ext.cli.opt import main; main({FLAGS})",
        XLAS_SAVED,
    ),
}


def cost(script: str, folder: str) -> np.ndarray:
    """The seconds of a new process, and the most bytes that it and its children held at once."""
    began, held = time.perf_counter(), [0]
    with psutil.Popen([sys.executable, "-c", script], cwd=folder) as job:
        while job.poll() is None:
            with contextlib.suppress(psutil.Error):
                held.append(sum(p.memory_info().rss for p in (job, *job.children())))
            time.sleep(0.004)
    assert job.returncode == 0, script
    return np.array([time.perf_counter() - began, max(held)])


def from_a_file(artifact: bytes) -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in.bc").write_bytes(artifact)
        for name, scripts in JOBS.items():
            rounds = [[cost(s, folder) for s in (IMPORTS, *scripts)] for _ in range(ROUNDS)]
            base, ours, theirs = np.median(rounds, axis=0)
            (seconds, peak), (xla_seconds, xla_peak) = ours - base, theirs - base
            print(
                f"{name}: {seconds:.2f} s, {seconds / xla_seconds:.2f} of XLA's time; peak "
                f"{peak / len(artifact):.1f} times the file, XLA's {xla_peak / len(artifact):.1f}"
            )


def repeated_call(exported: jax.export.Exported, function: object) -> None:
    tokens = np.full(SHAPE, 2000, np.int32)
    ours, jitted = sx.compile(exported, engine="xla"), jax.jit(function)
    calls = (lambda: ours(tokens)[0], lambda: np.asarray(jitted(tokens)))
    np.testing.assert_allclose(*(call() for call in calls), atol=1e-5)
    times = [[timeit.timeit(call, number=20) for call in calls] for _ in range(ROUNDS)]
    print(f"a repeated call: {statistics.median(a / b for a, b in times):.2f} of jax.jit's time")


if __name__ == "__main__":
    example = Path(__file__).parent.parent / "examples" / "sentence_encoder.py"
    encoder = runpy.run_path(str(example))["Encoder"]()
    exported = encoder.export()
    from_a_file(exported.mlir_module_serialized)
    repeated_call(exported, encoder.embed)
