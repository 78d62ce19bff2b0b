"""Compiles a C++ kernel, and uses it from JAX. Needs the `jax` extra and a C++17 compiler."""

import ctypes
import os
import subprocess
import tempfile
from pathlib import Path

import jax
import numpy as np
from declaration import RmsNorm, rms_norm

import stablehlo_ext as sx
from stablehlo_ext.tools import jax as sx_jax

with tempfile.TemporaryDirectory() as folder:
    binary, source = Path(folder, "rms_norm.so"), Path(__file__).with_name("rms_norm.cc")
    flags = ["-std=c++17", "-O2", "-w", "-shared", "-fPIC", "-isystem", jax.ffi.include_dir()]
    subprocess.run([os.environ.get("CXX", "c++"), *flags, source, "-o", binary], check=True)
    library = ctypes.CDLL(binary)
jax.ffi.register_ffi_target(RmsNorm.target, jax.ffi.pycapsule(library.RmsNormHandler))

x = np.random.default_rng(0).normal(size=(4, 3, 8)).astype(np.float32)
weight = np.linspace(1, 2, 8, dtype=np.float32)
expected = rms_norm(x, weight, eps=1e-5)


def show(name, got, wanted=expected):
    np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-5)
    print(f"{name}: as expected")


# The line for a kernel's own test suite.
sx_jax.check(RmsNorm, x, weight, eps=0.1)

# A real project would have a CUDA build too. Any other platform gets the decomposition.
norm = jax.jit(sx_jax.primitive(RmsNorm, platforms=["cpu", "cuda"]))
show("jit", norm(x, weight))
show("vmap", jax.vmap(norm, (1, None), 1)(x, weight))
show(
    "grad",
    jax.grad(lambda x: norm(x, weight).sum())(x),
    jax.grad(lambda x: rms_norm(x, weight, eps=1e-5).sum())(x),
)


def export(platform):
    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, t, 8"), np.float32)
    allowed = [jax.export.DisabledSafetyCheck.custom_call(RmsNorm.target)]
    return jax.export.export(norm, platforms=[platform], disabled_checks=allowed)(spec, weight)


show("export", export("cpu").call(x, weight))

for_gpu = sx.parse(export("cuda"))
print(*RmsNorm.find(for_gpu))
show("a CUDA export on the interpreter", sx.evaluate(for_gpu, x, weight, kernels=[RmsNorm])[0])
