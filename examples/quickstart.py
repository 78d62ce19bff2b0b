"""Emits a custom call, verifies and runs a real JAX export, and explains a broken module."""

import os
from pathlib import Path

import numpy as np

import stablehlo_ext as sx

HERE = Path(os.path.relpath(Path(__file__).parent))

print("1. A custom call with layouts, an alias and a typed config\n")
matrix = sx.ShapedArray((3, 3), np.float32)
with sx.module() as module:

    @sx.function("main", [matrix])
    def main(a):
        return sx.custom_call(
            "lapack_spotrf_ffi",
            result_types=[matrix, sx.ShapedArray((), np.int32)],
            operands=[a],
            operand_layouts=[(0, 1)],
            result_layouts=[(0, 1), ()],
            operand_output_aliases={0: 0},
            backend_config={"uplo": np.uint8(ord("L"))},
        )


print(module)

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
