"""Declares a kernel and runs it, runs a real JAX export, and explains a broken module."""

import os
from pathlib import Path

import numpy as np

import stablehlo_ext as sx

HERE = Path(os.path.relpath(Path(__file__).parent))

print("1. A kernel that is declared once, and then built, verified and run\n")


class RmsNorm(sx.Kernel):
    target = "rms_norm"

    T = sx.Element(sx.FLOAT)
    x = sx.Operand(type="T[*batch, d]")
    y = sx.Result(type="T[*batch, d]", aliases="x")
    eps = sx.Attr(np.float32, default=1e-5)

    def decompose(self):
        x = sx.Tensor(self.x)
        return x / ((x * x).mean(-1, keepdims=True) + float(self.eps)).sqrt()


with sx.module() as module:
    sx.function("main", [sx.ShapedArray((1, 2), np.float64)])(RmsNorm.build)
sx.verify(module, kernels=[RmsNorm])
print(module)
[y] = sx.evaluate(module, [[1, 7]], kernels=[RmsNorm])
print("run without the kernel:", y.round(4).tolist(), end="\n\n")

print("2. A shape-polymorphic JAX export (see make_export.py)\n")
export = sx.load(HERE / "sampling_export.bin")
sx.verify(export)
for top_k in sx.DynamicTopKOpAdaptor.find(export):
    print(f"verified: dynamic_top_k of {top_k.operand.type}, with k a {top_k.k.type}")
logits, noise = np.float32([[1, 9, 3, 7], [8, 2, 6, 4]]), np.float32([[0, 5], [0, 0]])
print("sampled without JAX:", sx.evaluate(export, logits, noise)[0].tolist())

print("\n3. A broken module\n")
for diagnostic in sx.diagnose(sx.load(HERE / "broken.mlir")):
    print(diagnostic.render())
